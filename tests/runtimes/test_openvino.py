"""OpenVINO on models that no exporter made, and what it is kept from doing."""

import os
import runpy
import subprocess
import sys

import numpy as np
import pytest

from neuri.graph import Graph
from neuri.libraries.torch import TorchLibrary
from neuri.runtimes import openvino
from neuri.runtimes.openvino import RUNTIME
from neuri.runtimes.runtime import OnnxStage
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Claim

if OnnxStage(RUNTIME).missing():
    pytest.skip("OpenVINO is not installed", allow_module_level=True)

from tests.runtimes.test_ort import X, model

# It ends the process before a socket exists.
_GUARD = """\
import os, sys
sys.addaudithook(lambda event, _: event.startswith(("socket.", "urllib.")) and os._exit(9))
"""


def run_guarded(code, home):
    """Fails if the code uses the network or writes to the home folder."""
    quiet_anyway = ("CI", "TF_BUILD", "JENKINS_URL", "OPENVINO_TELEMETRY_OPTOUT")
    variables = {name: value for name, value in os.environ.items() if name not in quiet_anyway}
    variables |= {"HOME": str(home), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", _GUARD + code], env=variables, check=True)
    assert list(home.iterdir()) == []


def reproducer():
    library = TorchLibrary()
    graph = Graph.parse("neuri-graph 1 torch\ninput x: float32[3]\ny = torch.sin(x)")
    pipeline = library.targets["torch.openvino"].pipeline("default")
    return library.reproducer(graph, Claim("t", pipeline, "wrong-value", Place(0, Role.OUTPUT, 0)))


def test_loading_it_sends_nothing_starts_no_thread_and_maps_the_code_to_watch(tmp_path):
    code = """
os.environ["OPENBLAS_NUM_THREADS"] = "1"
from neuri.runtimes.openvino import RUNTIME
from neuri.runtimes.runtime import OnnxStage
RUNTIME.load()
assert len(os.listdir("/proc/self/task")) == 1
files, maps = OnnxStage(RUNTIME).native_files(), open("/proc/self/maps").read()
assert len(files) == 3 and all(each.name in maps for each in files)
"""
    run_guarded(code, tmp_path)


@pytest.mark.slow
def test_a_reproducer_sends_nothing(tmp_path):
    assert "neuri" not in reproducer()
    run_guarded(reproducer(), tmp_path)


@pytest.mark.slow
def test_a_reproducer_fails_while_openvino_is_wrong(tmp_path, monkeypatch):
    request = openvino.import_openvino().InferRequest
    infer = request.infer
    monkeypatch.setattr(request, "infer", lambda self, inputs: infer(self, {0: inputs[0] + 1}))
    (tmp_path / "repro.py").write_text(reproducer())
    with pytest.raises(AssertionError, match="not close"):
        runpy.run_path(str(tmp_path / "repro.py"), run_name="__main__")


def test_it_computes_in_float32_on_one_thread(monkeypatch):
    core, compiled = openvino.import_openvino().Core, []
    compile_model = core.compile_model

    def noting(*args):
        compiled.append(compile_model(*args))
        return compiled[0]

    monkeypatch.setattr(core, "compile_model", noting)
    assert np.array_equal(RUNTIME.run(model("y = Neg(x)"), [X], [-X]), [-X])
    assert compiled[0].get_property("INFERENCE_PRECISION_HINT").get_type_name() == "f32"
    assert compiled[0].get_property("INFERENCE_NUM_THREADS") == 1


def test_an_operator_that_it_lacks_is_unsupported():
    exported = model("y = Det(x)", "float[2, 2] x", "float y")
    assert RUNTIME.run(exported, [np.eye(2, dtype="f")], [np.array(1, "f")]).unsupported


def test_an_empty_batch_that_it_declines_is_unsupported():
    exported = model("y = AveragePool<kernel_shape=[1]>(x)", "float[0, 1, 2] x", "float[0, 1, 2] y")
    empty = np.zeros((0, 1, 2), "f")
    assert RUNTIME.run(exported, [empty], [empty]).unsupported


@pytest.mark.parametrize(("kind", "x"), [("double", X.astype("d")), ("int64", np.full(3, 2**40))])
def test_what_needs_64_bits_is_unsupported(kind, x):
    assert RUNTIME.run(model("y = Neg(x)", f"{kind}[3] x", f"{kind}[3] y"), [x], [-x]).unsupported


def test_a_model_that_nothing_can_run_is_not_its_fault():
    exported = model("s = Constant<value_ints=[5]>() y = Reshape(x, s)")
    assert RUNTIME.run(exported, [X], [X]).origin.startswith("onnxruntime")


def test_a_failure_starts_with_its_cause_and_names_the_file_that_raised():
    with pytest.raises(RuntimeError) as raised:
        openvino.run_openvino(model("s = Constant<value_ints=[5]>() y = Reshape(x, s)"), [X])
    failure = RUNTIME.failure(raised.value)
    cause = "Requested output shape [5] is incompatible with input shape"
    assert failure.message == f"RuntimeError: {cause}"
    assert (failure.origin, failure.unsupported) == ("openvino reshape_shape_inference.hpp", False)


def test_the_exporter_comes_before_it():
    stages = [stage.name for stage in TorchLibrary().targets["torch.openvino"].stages]
    assert stages == ["export", "onnx-exporter", "onnx-optimizer", "openvino"]
