"""A plain script is judged call by call, whatever it prints or asserts."""

import pytest

from neuri.errors import UserError
from neuri.fuzz.settings import compile_cache
from neuri.graph.outcome import Outcome
from neuri.libraries.torch import TorchLibrary
from neuri.oracle import Judge, Kind, ModelFile

LIBRARY = TorchLibrary()
# It is 1 in compiled code only, as if the compiler were wrong.
OFF = "int(torch.compiler.is_compiling())"


@pytest.fixture(scope="module")
def judge():
    return Judge(LIBRARY, compile_cache())


@pytest.fixture
def verdict_on(judge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def verdict_on(text, target="torch.aot_eager"):
        (path := tmp_path / "script.py").write_text(f"import sys\nimport torch\n{text}\n")
        return judge.judge(target, [ModelFile(path, False, tmp_path)])[0]

    return verdict_on


TRAINING = """
class Net(torch.nn.Linear):
    steps = 0
    def forward(self, x, *, scale):
        self.steps += 1 + {state}
        return super().forward(x) * scale + self.steps * {output}
net = torch.compile(Net(3, 2), backend="no such backend", mode="max-autotune", dynamic=False)
optimizer = torch.optim.SGD(net.parameters(), 0.1)
example_inputs = torch.randn(4, 3)
for _ in range(2):
    net.train()(example_inputs, scale=2.0).sum().backward()
    optimizer.step()
sys.exit(1)"""


def test_a_right_script_passes_whatever_its_own_status(verdict_on):
    verdict = verdict_on(TRAINING.format(state=0, output=0))
    assert (verdict.outcome, verdict.tested, verdict.dismissed) == (Outcome.VALID, True, None)


def test_a_wrong_result_and_wrong_state_are_faults(verdict_on):
    assert "output 0 differs" in verdict_on(TRAINING.format(state=0, output=OFF)).message
    assert "steps=2" in verdict_on(TRAINING.format(state=OFF, output=0)).message


def test_a_later_call_is_judged_and_named(verdict_on):
    text = f"@torch.compile(fullgraph=True)\ndef f(x, n):\n    return x + n * {OFF}\n"
    verdict = verdict_on(f"{text}f(torch.ones(2), 0)\nf(torch.ones(2), 1)")
    assert verdict.kind is Kind.VALUE and "of call 2" in verdict.message


def test_rounding_that_fails_the_scripts_own_check_is_no_fault(verdict_on):
    text = f"f = lambda x: x + 1e-7 * {OFF}\nx = torch.full([2], 0.5)\n"
    verdict = verdict_on(f"{text}for _ in 1, 2:\n    assert torch.equal(torch.compile(f)(x), f(x))")
    assert verdict.outcome is Outcome.VALID and verdict.tested


def test_an_error_that_the_script_catches_is_still_a_fault(verdict_on):
    text = f"f = lambda x: x.view(2 + {OFF})\ntry:\n    torch.compile(f)(torch.ones(2))\n"
    assert verdict_on(f"{text}except Exception as error:\n    print(error)").fault


def test_a_script_that_fails_or_compiles_nothing_is_no_pass(verdict_on):
    failed = verdict_on("torch.compile(torch.neg)(undefined)")
    assert failed.outcome is Outcome.INVALID and failed.message.startswith("line 3: NameError")
    assert not verdict_on("print(torch.ones(2))").tested
    with pytest.raises(UserError, match=r"only a target of torch\.compile"):
        verdict_on("torch.compile(torch.neg)(torch.ones(2))", "torch.export")


def test_a_model_file_may_give_its_inputs_by_keyword(verdict_on):
    inputs = "def example_inputs():\n    return {'b': 3, 'a': torch.ones(2)}\n"
    assert verdict_on(f"{inputs}def model(*, a, b):\n    return a * b + {OFF}").kind is Kind.VALUE
