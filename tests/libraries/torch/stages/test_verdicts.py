"""A pass means that something was compared, and a fault that the library is wrong."""

import pytest
import torch

from neuri.errors import UserError
from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.torch import TorchLibrary
from neuri.oracle import Judge, Kind, ModelFile
from neuri.oracle.trial import Trial
from neuri.stages.observation import Place, Role
from tests.oracle.torch_cases import Case
from tests.pipelines import through

LIBRARY = TorchLibrary()
INDUCTOR = through("torch", "inductor")
HEALTHY = Graph.parse(
    "neuri-graph 1 torch\ninput x: float32[9] grad\ny = torch.sin(x)\nrun backward()"
)
# It adds 1 in compiled code only, as if the compiler were wrong.
WRONG = "a + (1 if torch.compiler.is_compiling() else 0)"


@pytest.fixture(scope="module")
def judge():
    return Judge(LIBRARY, compile_cache())


@pytest.fixture
def verdict_on(judge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def verdict_on(body, target="torch.aot_eager"):
        path = Case("model", "", "ones(3)", body).write(tmp_path)
        with path.open("a") as file:
            file.write("import dataclasses\n@dataclasses.dataclass\nclass Out:\n    y: object\n")
            file.write("class Plain:\n    def __init__(self, y):\n        self.y = y\n")
        pipeline = LIBRARY.targets[target].pipeline("default")
        return judge.judge(target, [ModelFile(path, False, tmp_path)], pipeline=pipeline)[0]

    return verdict_on


@pytest.mark.parametrize("result", ["Out({})", "Plain([Out({})])", "({}).numpy()"])
def test_a_wrong_result_is_seen_inside_an_object(verdict_on, result):
    assert verdict_on(f"return {result.format(WRONG)}").kind is Kind.VALUE
    assert verdict_on(f"return {result.format('a + 1')}").tested


@pytest.mark.parametrize(
    ("body", "tested", "skipped"),
    [
        ("y = a + 1; return lambda: y", False, {"function"}),
        ("y = a + 1; return y, lambda: y", True, {"function"}),
        ("a.add_(1)", True, set()),
    ],
)
def test_a_verdict_says_what_was_not_compared(verdict_on, body, tested, skipped):
    verdict = verdict_on(body)
    assert (verdict.outcome, verdict.tested, verdict.skipped) == (Outcome.VALID, tested, skipped)


def test_a_result_that_export_declines_is_no_fault(verdict_on):
    assert verdict_on("return Out(a + 1)", "torch.export").outcome is Outcome.UNSUPPORTED


@pytest.mark.parametrize("mode", ["", "under cond(taken=True)"])
def test_a_compiler_that_is_turned_off_tests_nothing(judge, mode):
    graph = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[3]\ny = torch.sin(x)\n{mode}")
    with torch._dynamo.config.patch(disable=True):
        [verdict] = judge.judge("torch.aot_eager", [graph])
    assert not verdict.tested


def test_a_toolchain_that_builds_nothing_is_a_matter_of_set_up(judge, compiler_without):
    with compiler_without("#include"), pytest.raises(UserError, match=r"trivial kernel.*refused"):
        judge.judge("torch.inductor", [HEALTHY], pipeline=INDUCTOR, quick=False)


@pytest.mark.slow
def test_a_kernel_that_a_working_toolchain_refuses_is_a_fault(judge, compiler_without):
    graph = Graph.parse("neuri-graph 1 torch\ninput x: float32[9]\ny = torch.tanh(x)")
    with compiler_without("tanh"):
        [verdict] = judge.judge("torch.inductor", [graph], pipeline=INDUCTOR, quick=False)
    assert (verdict.fault, verdict.message) == (True, "CppCompileError: refused")


def test_a_setting_that_torch_lacks_is_left_out_with_a_notice(judge, monkeypatch):
    from neuri.libraries.torch.inductor import compat

    name = "torch._functorch.config.renamed_since"
    monkeypatch.setattr(compat, "_features", [])
    monkeypatch.setattr(compat, "EARLY_BACKWARD", compat.Settings("a shortcut", {name: True}))
    monkeypatch.setitem(compat.VARIANTS, "parallel", compat.EARLY_BACKWARD)
    assert judge.judge("torch.aot_eager", [HEALTHY])[0].tested
    assert judge.variants("torch.inductor", HEALTHY) == ["default", "dynamic", "own-flags"]
    assert INDUCTOR.stage.notices() == [
        f"going on without a shortcut: torch {torch.__version__} has no {name}"
    ]


def test_a_recompile_meets_the_caches_as_it_does_for_users(judge):
    """PyTorch 2.13 leaves `delta` out of the key, and so reuses the second call's graph."""
    graph = Graph.parse("""neuri-graph 2 torch
input x: float32[5] = normal()
run forward()
run forward(training=True)
code
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = 0.25

    def forward(self, x):
        self.scale += 0.5
        return F.huber_loss(x * self.scale, x - 9, reduction="none", delta=self.scale + 0.125)
""")
    [verdict] = judge.judge("torch.inductor", [graph], pipeline=INDUCTOR)
    assert (verdict.kind, verdict.place.call) == (Kind.VALUE, 2)


def with_code(init, forward, change=""):
    steps = 'run forward()\nrun forward(before="change1")' if change else "run forward()"
    definition = f"def change1(self):\n    {change}\n" if change else ""
    return Graph.parse(f"""neuri-graph 2 torch
input x: float32[3] = normal()
{steps}
code
{definition}class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.state = {init}

    def forward(self, x):
        return {forward}
""")


@pytest.mark.parametrize(
    ("init", "forward"),
    [
        ("torch.ones(3)", "x + self.state.add_(1)"),
        ("(torch.ones(3), 2)", "x + self.state[0].add_(1)"),
        ("torch.ones(3).numpy().copy()", "x + torch.from_numpy(self.state).add_(1)"),
        ("torch.nn.Sequential()", "x + len(self.state.append(torch.nn.ReLU()))"),
    ],
)
def test_a_batch_leaves_no_trace_of_its_first_try_in_the_model(judge, init, forward):
    [verdict] = judge.judge(
        "torch.aot_eager", [with_code(init, forward)], pipeline=through("torch", "aot_eager")
    )
    assert verdict.outcome is Outcome.VALID and not verdict.dismissed


@pytest.mark.parametrize(
    ("change", "is_seen"),
    [
        ("self.state.register_forward_hook(lambda layer, inputs, y: y + 1)", True),
        ("self.state.register_forward_pre_hook(lambda layer, inputs: inputs[0] - 1)", True),
        ("self.state.eval()", False),
    ],
)
def test_dynamo_is_told_to_look_for_hooks_only_if_one_is_added_late(judge, change, is_seen):
    graph = with_code("torch.nn.ReLU()", "self.state(x)", change)
    assert any("hook_guards" in x for x in judge.load(graph).calls[0].contexts) is is_seen
    [verdict] = judge.judge("torch.aot_eager", [graph], pipeline=through("torch", "aot_eager"))
    assert verdict.tested and not verdict.fault


_HEADS = "".join(
    f"input {name}: float16[4, 3, 2, 5] grad = normal(seed={seed})\n"
    for seed, name in enumerate("qkv")
)
_ATTENTION = """a = torch.transpose(k, -2, -1)
b = torch.matmul(q, a)
c = torch.mul(b, 1.5)
d = torch.Tensor.to(c, float32)
e = torch.softmax(d, -1)
f = torch.Tensor.to(e, float16)
y = torch.matmul(f, v)"""


@pytest.mark.parametrize(("error", "is_fault"), [(0.0, False), (0.05, True)])
def test_a_fused_gradient_may_round_in_16_bits_where_terms_cancel(judge, error, is_fault):
    fused = "y = torch.nn.functional.scaled_dot_product_attention(q, k, v, scale=1.5)"
    case, other = (
        judge.load(Graph.parse(f"neuri-graph 1 torch\n{_HEADS}{nodes}\nreturn y\nrun backward()"))
        for nodes in (_ATTENTION, fused)
    )
    expected, actual = map(judge.executor.eager, (case, other))
    actual.values[Place(0, Role.GRADIENT, 0)].data[...] *= 1 + error
    trial = Trial(judge.executor, LIBRARY.targets["torch.inductor"], INDUCTOR, case, expected)
    assert trial.verdict(actual).fault == is_fault
