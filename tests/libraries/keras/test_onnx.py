import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.common import source_arrays
from neuri.libraries.keras import KerasLibrary
from neuri.libraries.keras.stages import onnx
from neuri.oracle import Judge, Kind
from neuri.runtimes import runtime
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Claim
from tests.pipelines import through


def graph(text):
    return Graph.parse(f"neuri-graph 1 keras\n{text}")


MODEL = graph("""
input x: float32[2, 3] = normal(seed=1)
input unused: float32[2, 1] = normal(seed=2)
y: float32[2, 4] = keras.layers.Dense(units=4, activation="tanh")(x)
return y
""")


def _judge_healthy_and_planted(_, script):
    """With a free batch axis, as Keras then takes the exporter that is quick to import."""
    library = KerasLibrary()
    judge, pipeline = (
        Judge(library, Path.cwd()),
        through("keras", "onnxruntime-optimized", "dynamic"),
    )
    [healthy] = judge.judge("keras.onnx", [MODEL], pipeline=pipeline, quick=False)
    claim = Claim("title", pipeline, "wrong-value", Place(0, Role.OUTPUT, 0))
    script.write_text(library.reproducer(MODEL, claim))
    runpy.run_path(str(script), run_name="__main__")

    import onnxruntime

    run = onnxruntime.InferenceSession.run
    onnxruntime.InferenceSession.run = lambda *args: [each + 1 for each in run(*args)]
    kinds = [
        judge.judge("keras.onnx", [MODEL], pipeline=pipeline._replace(stage=stage), quick=False)[
            0
        ].kind
        for stage in onnx.TARGET.stages[:2]
    ]
    with pytest.raises(AssertionError, match="Not equal"):
        runpy.run_path(str(script), run_name="__main__")
    return healthy, kinds


@pytest.mark.skipif("keras.onnx" not in KerasLibrary().targets, reason="ONNX is not installed")
def test_a_wrong_runtime_is_blamed_and_shown_by_a_script(on_backend, tmp_path):
    healthy, kinds = on_backend("torch")(_judge_healthy_and_planted, tmp_path / "repro.py")
    assert (healthy.outcome, healthy.dismissed) == (Outcome.VALID, None)
    assert kinds == [None, Kind.VALUE]


STATEFUL = graph("""
input x: float32[2, 3, 4] = normal(seed=1)
y: float32[2, 3] = keras.layers.SimpleRNN(units=3, stateful=True)(x)
""")


def _judge_a_stateful_export(backend, advances, folder):
    """The exporter here writes what the model would return next, after `advances` calls."""
    import keras
    import numpy as np
    import onnx as format

    data = source_arrays.values_of(STATEFUL.program().sources[0])

    def export(model, path, *_, **keywords):
        for _ in range(advances + 1):
            result = model([data] if keywords else data)
        value = format.numpy_helper.from_array(np.array(keras.ops.convert_to_numpy(result)))
        written = format.parser.parse_model("""<ir_version: 9, opset_import: ["": 18]>
            main (float[2, 3, 4] input_0) => (float[2, 3] y) { y = Identity(value) }""")
        value.name = "value"
        written.graph.initializer.append(value)
        format.save(written, path)

    keras.Model.export = export
    library, pipeline = KerasLibrary(), through("keras", "onnxruntime")
    [verdict] = Judge(library, folder).judge("keras.onnx", [STATEFUL], None, pipeline, False)
    claim, failures = Claim("title", pipeline, "wrong-value", Place(0, Role.OUTPUT, 0)), []
    for short in False, True:
        try:
            exec(
                library.reproducer(STATEFUL, claim._replace(short=short)), {"__name__": "__main__"}
            )
        except AssertionError:
            failures.append("short" if short else "full")
    return verdict.outcome, failures


@pytest.mark.skipif("keras.onnx" not in KerasLibrary().targets, reason="ONNX is not installed")
@pytest.mark.parametrize(
    ("advances", "expected"), [(0, (Outcome.VALID, [])), (1, (Outcome.FAULT, ["full", "short"]))]
)
def test_only_the_exporter_can_be_blamed_for_a_changed_state(
    on_backend, tmp_path, advances, expected
):
    assert on_backend("torch")(_judge_a_stateful_export, advances, tmp_path) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("input x: bfloat16[2, 3]\ny = keras.layers.ReLU()(x)", []),
        ("input x: float32[2, 3]\ny = keras.layers.Dropout(rate=0.5){training=True}(x)", []),
        (
            "input x: float32[2, 3]\ny: float32[4, 3] = keras.layers.Concatenate(axis=0)([x, x])",
            ["default"],
        ),
    ],
)
def test_variants_that_cannot_apply_are_left_out(text, expected):
    assert onnx.TARGET.suitable(SimpleNamespace(program=graph(text).program())) == expected


def test_a_backend_without_an_exporter_says_what_to_install(monkeypatch):
    monkeypatch.setattr(runtime, "package_folder", Path)
    monkeypatch.setattr(onnx, "package_folder", lambda name: None)
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    assert "keras.onnx" not in KerasLibrary().targets
    assert KerasLibrary().missing_targets["keras.onnx"].endswith("with: pip install jax2onnx")
