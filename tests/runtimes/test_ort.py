"""Who is blamed for what, on models that no exporter made."""

import numpy as np
import pytest

from neuri.runtimes import ort
from neuri.runtimes.runtime import OnnxStage
from neuri.stages.observation import Failure

if OnnxStage(ort.RUNTIME).missing():
    pytest.skip("ONNX is not installed", allow_module_level=True)

import onnx.parser

from neuri.runtimes import reference

X = np.array([1, -2, 3], np.float32)
BLAMED = (ort.EXPORTER, ort.RUNTIME, ort.OPTIMIZED_RUNTIME)


def model(body, inputs="float[3] x", output="float[3] y"):
    text = f'<ir_version: 10, opset_import: ["" : 20]> main ({inputs}) => ({output}) {{ {body} }}'
    return onnx.parser.parse_model(text).SerializeToString()


def first_wrong_stage(exported, expected, x=X):
    for stage in BLAMED:
        outputs = stage.run(exported, [x], [expected])
        if isinstance(outputs, Failure) or not np.array_equal(outputs[0], expected):
            return stage
    return None


def plant(monkeypatch, when):
    def run_onnx(exported, inputs, optimize):
        return [each + (optimize in when) for each in ort.run_onnx(exported, inputs, optimize)]

    for runtime in BLAMED:
        monkeypatch.setitem(vars(runtime), "function", run_onnx)


def test_a_right_export_passes():
    assert first_wrong_stage(model("y = Neg(x)"), -X) is None


def test_the_exporter_is_blamed_for_what_is_wrong_everywhere():
    assert first_wrong_stage(model("y = Abs(x)"), -X) == ort.EXPORTER
    assert first_wrong_stage(model("n = Shape(x) y = Add(x, n)"), X + 3) == ort.EXPORTER


@pytest.mark.parametrize(
    ("when", "stage"),
    [
        ({False, True}, ort.RUNTIME),
        ({False}, ort.RUNTIME),
        ({True}, ort.OPTIMIZED_RUNTIME),
    ],
)
def test_the_runtime_is_blamed_where_the_reference_evaluator_is_right(monkeypatch, when, stage):
    plant(monkeypatch, when)
    assert first_wrong_stage(model("y = Neg(x)"), -X) == stage
    [last] = ort.OPTIMIZED_RUNTIME.run(model("y = Neg(x)"), [X], [-X])
    assert np.array_equal(last, 1 - X)


def test_a_wrong_reference_evaluator_accuses_nobody(monkeypatch):
    monkeypatch.setattr(reference, "evaluate", lambda *_: [X * 7])
    assert first_wrong_stage(model("y = Neg(x)"), -X) is None


def test_an_optimiser_is_not_blamed_for_what_was_broken_before_it():
    own, broken = Failure("PassError: cannot fold"), model("n = Shape(x) y = Add(x, n)")
    assert "different types" in ort.unless_broken_before(own, broken, [X], [-X]).message
    assert ort.unless_broken_before(own, model("y = Neg(x)"), [X], [-X]) is own


@pytest.mark.parametrize(("body", "dtype"), [("y = Erf(x)", "int32"), ("y = Selu(x)", "double")])
def test_a_dtype_that_an_operator_lacks_is_a_declared_limit(body, dtype):
    exported = model(body, f"{dtype}[3] x", f"{dtype}[3] y")
    x = X.astype(dtype)
    assert ort.OPTIMIZED_RUNTIME.run(exported, [x], [x]).unsupported


def test_a_failure_leads_with_its_cause_and_names_its_operator():
    exported = model("i = Constant<value = int64[3] {0, 1, 9}>() y = Gather(x, i)")
    failure = ort.RUNTIME.run(exported, [X], [X])
    assert failure.message.startswith("InvalidArgument: indices element out of data bounds")
    assert (failure.origin, failure.unsupported) == ("onnxruntime Gather", False)


@pytest.mark.parametrize("stage", BLAMED, ids=lambda each: each.name)
def test_the_outputs_of_a_random_model_come_from_one_run(stage, monkeypatch):
    def run_onnx(exported, inputs, optimize):
        drawn = np.random.default_rng(int(optimize)).random(99, np.float32)
        return [drawn, np.sin(9 * drawn)]

    monkeypatch.setitem(vars(ort.RUNTIME), "function", run_onnx)
    monkeypatch.setitem(vars(stage), "function", run_onnx)
    body = "y = RandomUniformLike(x) n = Constant<value_float=9.0>() a = Mul(n, y) z = Sin(a)"
    exported, x = model(body, "float[99] x", "float[99] y, float[99] z"), np.full(99, 0.5, "f")
    y, z = stage.run(exported, [x], [x, x])
    np.testing.assert_allclose(z, np.sin(9 * y), atol=1e-5)
