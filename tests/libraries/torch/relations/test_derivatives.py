import runpy

import pytest
import torch

from neuri.graph import Graph
from neuri.oracle.judge import ModelFile
from neuri.stages.stage import Claim
from tests.libraries.torch.relations.conftest import EAGER, LIBRARY

SINE = "input x: float32[3, 4] grad\ny = torch.sin(x)\nrun backward()"
FIRST = ("reverse-mode", "forward-mode")
SECOND = ("reverse-over-reverse", "forward-over-reverse", "forward-over-forward")


def plant(monkeypatch, name, wrong):
    """Replaces a function of torch by one that function modes see as a single call."""

    def planted(*args):
        if torch.overrides.has_torch_function(args):
            return torch.overrides.handle_torch_function(planted, args, *args)
        return wrong(*args)

    planted.__name__ = name
    monkeypatch.setattr(torch, name, planted)


def steep_sine(x):
    return x.sin() + (x - x.detach()) / 10


def bent_sine(x):
    """Only its second derivative is wrong."""
    return x.sin() + (x - x.detach()) ** 2


def sine_with_nan(x):
    return x.sin() + (x - x).sqrt()


@pytest.fixture
def on_file(judge, tmp_path):
    """Gives the verdict of a relation on a function of the inputs `x` and, perhaps, `y`."""

    def verdict_on(relation, body, inputs="torch.randn(3, 3)", preamble=""):
        path = tmp_path / "model.py"
        path.write_text(
            f"import torch\nimport torch.nn.functional as F\n{preamble}\n"
            f"def model(x, y=None):\n    return {body}\n"
            f"def example_inputs():\n    return ({inputs},)\n"
        )
        case = ModelFile(path, True, path.cwd())
        assert relation in judge.variants(EAGER.name, case)
        return judge.judge(EAGER.name, [case], pipeline=EAGER.pipeline(relation))[0]

    return verdict_on


@pytest.mark.parametrize("dtype", ["float16", "complex64"])
@pytest.mark.parametrize("relation", FIRST + SECOND)
def test_right_derivatives_pass(related, relation, dtype):
    verdict = related(relation, SINE.replace("float32", dtype))
    assert verdict.compared and not verdict.fault


@pytest.mark.parametrize("relation", FIRST)
@pytest.mark.parametrize("wrong", [steep_sine, sine_with_nan])
def test_a_wrong_derivative_is_reported(related, monkeypatch, relation, wrong):
    plant(monkeypatch, "sin", wrong)
    verdict = related(relation, SINE)
    assert verdict.fault
    assert f"{relation.replace('-', ' ')} is wrong" in verdict.message
    assert "sin shows it alone" in verdict.message


@pytest.mark.parametrize("relation", SECOND)
def test_a_wrong_second_derivative_is_reported(related, monkeypatch, relation):
    plant(monkeypatch, "sin", bent_sine)
    assert not any(related(each, SINE).fault for each in FIRST)
    assert related(relation, SINE).fault


def test_a_missing_conjugation_is_reported(related, monkeypatch):
    plant(monkeypatch, "sin", lambda x: x.detach().sin() + (x - x.detach()) * x.cos().conj())
    assert not related("reverse-mode", SINE).fault
    assert related("reverse-mode", SINE.replace("float32", "complex64")).fault


def test_the_gradient_of_a_weight_is_checked(related, monkeypatch):
    plant(monkeypatch, "mul", lambda x, w: x * (2 * w - w.detach()))
    text = "input x: float32[3] grad\nweight w: float32[3] grad\ny = torch.mul(x, w)"
    assert related("reverse-mode", text).fault


def test_a_graph_without_a_differentiable_result_is_skipped(judge):
    graph = Graph.parse("neuri-graph 1 torch\ninput x: float32[3]\ny: int64[] = torch.argmax(x)")
    assert not {*FIRST, *SECOND} & {*judge.variants(EAGER.name, graph)}


@pytest.mark.parametrize("relation", FIRST + SECOND)
def test_a_script_can_use_a_checker(monkeypatch, tmp_path, relation):
    claim = Claim("planted", EAGER.pipeline(relation), "wrong-value", short=True, draws=False)
    script = tmp_path / "repro.py"
    script.write_text(LIBRARY.reproducer(Graph.parse(f"neuri-graph 1 torch\n{SINE}"), claim))
    runpy.run_path(str(script), run_name="__main__")
    plant(monkeypatch, "sin", steep_sine if relation in FIRST else bent_sine)
    with pytest.raises((RuntimeError, AssertionError), match=r"Jacobian.* mismatch|not close"):
        runpy.run_path(str(script), run_name="__main__")


REVERSAL = """
class Reversal(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x)
    backward = staticmethod(lambda context, gradient: -gradient)
"""
KINK, STOPPED = "no derivative at this point", "gradient stopped or replaced on purpose"
STRUCTURE = "operand of an assumed structure"
DEFINITE = "torch.eye(3) * 2 + 0.5"
INNOCENT = [
    ("x.relu()", "torch.zeros(3)", KINK),
    ("x.median()", "torch.ones(3)", KINK),
    ("x.floor()", "torch.ones(3)", KINK),
    ("(x * x).sqrt().square()", "torch.zeros(3)", KINK),
    ("torch.where(x > 0, x.sqrt(), 0)", "torch.tensor([-1.0, 1.0])", "no ordinary point"),
    ("x * x.detach()", "torch.randn(3)", STOPPED),
    ("x * x.data", "torch.randn(3)", STOPPED),
    ("x * x.sum().item()", "torch.randn(3)", STOPPED),
    ("x + (x.round() - x).detach()", "torch.randn(3)", STOPPED),
    ("Reversal.apply(x)", "torch.randn(3)", STOPPED),
    ("torch.fake_quantize_per_tensor_affine(x, 0.1, 0, -99, 99)", "torch.randn(3)", STOPPED),
    ("F.embedding(torch.tensor([0, 1]), x, padding_idx=0)", "torch.randn(3, 2)", STOPPED),
    ("torch.linalg.cholesky(x)", DEFINITE, STRUCTURE),
    ("torch.linalg.eigvalsh(x, 'U')", "torch.randn(3, 3)", STRUCTURE),
    ("torch.cholesky_inverse(x)", "torch.randn(3, 3)", STRUCTURE),
    ("torch.polar(x, x)", "-torch.ones(3)", "operands outside the documented domain"),
    ("torch.normal(x, 1.0)", "torch.randn(3)", "randomness"),
]


@pytest.mark.parametrize(("body", "inputs", "reason"), INNOCENT)
def test_an_innocent_difference_is_dismissed(on_file, body, inputs, reason):
    verdict = on_file("reverse-mode", body, inputs, REVERSAL)
    assert (verdict.fault, verdict.dismissed) == (False, reason)


@pytest.mark.parametrize(("body", "inputs", "_"), INNOCENT)
def test_no_innocent_difference_hides_a_fault(on_file, monkeypatch, body, inputs, _):
    plant(monkeypatch, "sin", steep_sine)
    assert on_file("reverse-mode", f"{body}, torch.sin(x)", inputs, REVERSAL).fault


@pytest.mark.parametrize(
    "body",
    [
        "F.dropout(x)",
        "x.float().exp() @ torch.eye(3)",
        "F.batch_norm(x, torch.zeros(3), torch.ones(3), training=True)",
        "x.clone().mul_(2)[0]",
    ],
)
def test_randomness_casts_and_writes_are_compared(on_file, body):
    verdict = on_file("reverse-mode", body)
    assert verdict.compared and not verdict.fault


def test_a_fault_within_an_assumed_structure_is_reported(on_file, monkeypatch):
    plant(monkeypatch, "cholesky", lambda x: torch.linalg.cholesky(2 * x - x.detach()))
    assert on_file("reverse-mode", "torch.cholesky(x)", DEFINITE).fault


def test_a_fault_that_needs_a_constant_operand_is_reported(on_file, monkeypatch):
    plant(monkeypatch, "mul", lambda x, y: x * y if y.requires_grad else (2 * x - x.detach()) * y)
    verdict = on_file("reverse-mode", "torch.mul(x, y)", "torch.randn(3), torch.randn(3)")
    assert verdict.fault and "variable 0 alone" in verdict.message


def test_an_overflow_in_the_dtype_of_the_model_is_reported(on_file, monkeypatch):
    far = "torch.tensor([-100.0, 1.0])"
    assert not on_file("reverse-mode", "torch.sigmoid(x)", far).fault
    plant(monkeypatch, "sigmoid", lambda x: 1 / (1 + (-x).exp()))
    verdict = on_file("reverse-mode", "torch.sigmoid(x)", far)
    assert verdict.fault and "own dtypes, is nan" in verdict.message


def test_a_model_file_gets_reverse_over_forward_too(on_file, monkeypatch):
    plant(monkeypatch, "sin", bent_sine)
    assert on_file("reverse-over-forward", "torch.sin(x)").fault


def test_ill_conditioning_in_the_dtype_of_the_model_is_no_fault(on_file):
    hilbert = "1 / (torch.arange(6.0)[:, None] + torch.arange(6.0) + 1)"
    verdict = on_file("forward-over-forward", "torch.linalg.inv(x)", hilbert)
    assert verdict.dismissed and not verdict.fault


def test_a_model_with_a_cast_keeps_its_nested_tangents(related):
    text = "input x: float32[3] grad\nh = torch.Tensor.half(x)\ny = torch.sin(h)\nrun backward()"
    verdict = related("forward-over-forward", text)
    assert verdict.compared and not verdict.fault


def test_a_wrong_first_derivative_is_not_reported_again_in_second_order(related, monkeypatch):
    plant(monkeypatch, "sin", lambda x: (2 * x - x.detach()).sin())
    assert related("reverse-mode", SINE).fault
    verdict = related("reverse-over-reverse", SINE)
    assert verdict.dismissed == "follows from a wrong first derivative"


def test_a_fault_that_no_call_shows_alone_is_reported(related, monkeypatch):
    plant(monkeypatch, "sin", lambda x: steep_sine(x) if x._is_view() else x.sin())
    verdict = related("reverse-mode", "input x: float32[3, 4]\nv = torch.t(x)\ny = torch.sin(v)")
    assert verdict.fault and "alone" not in verdict.message


def test_reading_only_the_diagonal_assumes_no_structure(on_file, monkeypatch):
    plant(monkeypatch, "trace", lambda x: (2 * x - x.detach()).trace())
    assert on_file("reverse-mode", "torch.trace(x)").fault


@pytest.mark.parametrize("scores", ["x", "x.log_softmax(-1)"])
def test_a_loss_may_assume_log_probabilities(on_file, scores):
    body = f"F.ctc_loss({scores}, torch.tensor([[1, 2]]), [5], [2]) * x.detach().sum()"
    verdict = on_file("reverse-mode", body, "torch.randn(5, 1, 3)")
    assert verdict.dismissed and not verdict.fault
