import runpy
import warnings

import pytest

from neuri.errors import UserError
from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries import registry
from neuri.libraries.torch import TorchLibrary
from neuri.oracle import Judge, Kind
from neuri.runtimes import runtime
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Claim
from tests.pipelines import through

TARGET = "torch.onnx"
needs_onnx = pytest.mark.skipif(
    TARGET not in TorchLibrary().targets, reason="ONNX is not installed"
)


def graph(text):
    return Graph.parse(f"neuri-graph 1 torch\n{text}")


HEALTHY = graph("""
input x: float32[3, 4] grad strides(1, 3) = normal(seed=1)
input z: complex64[4] = normal(seed=2)
input w: float32[3, 2] = normal(seed=3)
a = torch.nn.Linear(4, 2)(x)
b = torch.Tensor.mul_(w, 2)
c = torch.add(z, z)
return a, b, c
run backward()
""")


@pytest.fixture(scope="module")
def judge():
    with warnings.catch_warnings():
        yield Judge(TorchLibrary(), compile_cache())


@needs_onnx
def test_a_healthy_graph_passes_though_it_writes_and_differentiates(judge):
    variants = judge.variants(TARGET, HEALTHY)
    assert variants == ["default", "dynamic", "opset-23"]
    for variant in variants:
        [verdict] = judge.judge(
            TARGET, [HEALTHY], pipeline=through("torch", "onnxruntime-optimized", variant)
        )
        assert (verdict.outcome, verdict.dismissed) == (Outcome.VALID, None), verdict


@needs_onnx
@pytest.mark.parametrize(
    "text",
    [
        "input x: bfloat16[2]\ny = torch.neg(x)",
        "input x: float32[4, 2]\ny = torch.nn.BatchNorm1d(2)(x)",
        "input x: float32[4, 2]\nconst m: float32[2]\n"
        "y = torch.nn.functional.batch_norm(x, m, m, training=True)",
        "input x: float32[2, 2] strides(1, 2)\ny = torch.as_strided(x, [4], [1])",
        "input x: float32[2]\ny = torch.special.bessel_y1(x)",
    ],
)
def test_what_an_export_cannot_express_is_unsupported(judge, text):
    assert judge.judge(TARGET, [graph(text)])[0].outcome is Outcome.UNSUPPORTED


@needs_onnx
@pytest.mark.parametrize("short", [False, True])
def test_a_wrong_translation_is_blamed_on_the_exporter_and_shown_by_its_script(
    judge, monkeypatch, tmp_path, short
):
    from onnxscript.onnx_opset import opset18

    case, pipeline = (
        graph("input x: float32[3]\ny = torch.sin(x)"),
        through("torch", "onnx-exporter"),
    )
    script = tmp_path / "repro.py"
    claim = Claim("title", pipeline, "wrong-value", Place(0, Role.OUTPUT, 0), short=short)
    script.write_text(TorchLibrary().reproducer(case, claim))
    assert ("InferenceSession" in script.read_text()) != short
    assert "neuri" not in script.read_text()
    runpy.run_path(str(script), run_name="__main__")

    monkeypatch.setattr(type(opset18), "Sin", type(opset18).Cos)
    assert not judge.judge(TARGET, [case], pipeline=through("torch", "export"))[0].fault
    assert judge.judge(TARGET, [case], pipeline=pipeline)[0].kind is Kind.VALUE
    with pytest.raises(AssertionError, match="not close"):
        runpy.run_path(str(script), run_name="__main__")


@needs_onnx
@pytest.mark.parametrize("wrong", [False, True])
def test_a_written_input_that_the_export_lacks_contradicts_none_of_its_draws(
    judge, monkeypatch, wrong
):
    from onnxscript.onnx_opset import opset18

    if wrong:
        monkeypatch.setattr(type(opset18), "Sin", type(opset18).Cos)
    case = graph("input x: float32[99]\ny = torch.Tensor.normal_(x)\nz = torch.sin(y)\nreturn y, z")
    [verdict] = judge.judge(TARGET, [case], pipeline=through("torch", "onnx-exporter"))
    assert (verdict.fault, verdict.dismissed) == (wrong, None if wrong else "randomness")


@needs_onnx
def test_a_dtype_that_it_lacks_is_unsupported_in_a_given_pipeline_too(judge):
    case = graph("input x: bfloat16[2]\ny = torch.Tensor.float(x)")
    [verdict] = judge.judge(TARGET, [case], pipeline=through("torch", "onnx-exporter"))
    assert verdict.outcome is Outcome.UNSUPPORTED


@needs_onnx
def test_a_model_that_returns_no_tensor_is_not_exported(judge):
    assert not judge.variants(TARGET, graph("input x: float32[3]\ntorch.result_type(x, x)"))


@needs_onnx
def test_only_a_run_with_the_target_watches_the_runtime():
    def names(*targets):
        return " ".join(
            each.name for each in TorchLibrary().set_up_for(targets, "cpu").native_files()
        )

    assert "onnxruntime" in names(TARGET)
    assert "onnxruntime" in names()
    assert "onnxruntime" not in names("torch.inductor")


def test_without_onnx_the_target_says_what_to_install(monkeypatch):
    monkeypatch.setattr(runtime, "package_folder", lambda name: None)
    with registry.registered(TorchLibrary()):
        assert TARGET not in registry.expand_targets(["torch"])
        with pytest.raises(UserError, match="pip install onnx"):
            registry.library_of(TARGET)


@needs_onnx
@pytest.mark.parametrize(("dtype", "is_promoted"), [("int32", True), ("float32", False)])
def test_type_promotion_is_a_part_that_can_be_switched_off(judge, dtype, is_promoted):
    case = graph(f"input x: float32[2]\ninput y: {dtype}[2]\na = torch.sub(x, y)")
    pipeline, part = through("torch", "onnx-exporter"), "the pass insert_type_promotion_nodes"
    with pipeline.stage.without(None) as parts:
        [whole] = judge.judge(TARGET, [case], pipeline=pipeline)
    with pipeline.stage.without(part):
        [without] = judge.judge(TARGET, [case], pipeline=pipeline)
    assert parts == [[part]] * is_promoted
    assert (whole.fault, without.fault) == (False, is_promoted)
