"""TensorFlow and Keras on a GPU. Without a GPU, the CPU stands in for one."""

import subprocess
import sys

import pytest

from neuri.fuzz.settings import compile_cache
from neuri.gpu import Gpus
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.keras import KerasLibrary
from neuri.libraries.keras.stages import vote
from neuri.libraries.tf import TensorFlowLibrary
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Blame, Claim
from neuri.triage.check import check
from neuri.triage.executor import RemoteExecutor
from tests.gpu.real import set_up_for_a_real_gpu
from tests.pipelines import through

TF = Graph.parse("""neuri-graph 1 tf
input x: float32[3, 3] grad = normal(seed=1)
y: float32[3, 3] = tf.raw_ops.MatMul(a=x, b=x)
run backward()
""")
KERAS = Graph.parse("""neuri-graph 1 keras
input x: float32[2, 3] = normal(seed=1)
y: float32[2, 2] = keras.layers.Dense(units=2)(x)
run backward()
""")
devices = pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.gpu)])


def set_up(kind, real, request):
    if kind().version() is None:
        pytest.skip(f"{kind.name} is not installed")
    if real:
        return set_up_for_a_real_gpu(kind())
    request.getfixturevalue("two_gpus")
    return kind(gpus=Gpus(("0",), device="cpu"))


def passes(executor, graph, target):
    result = check(executor, graph, target, None)
    return result.verdict.outcome is Outcome.VALID and result.variants


@devices
@pytest.mark.slow
def test_tensorflow_passes_a_healthy_graph(real, request, tmp_path):
    with RemoteExecutor(set_up(TensorFlowLibrary, real, request), compile_cache(), []) as executor:
        assert passes(executor, TF, "tf.eager") == ["default"]
        assert passes(executor, TF, "tf.xla" if real else "tf.graph")
        script = tmp_path / "repro.py"
        claim = Claim(
            "title", through(executor.library, "cuda"), "wrong-value", Place(0, Role.GRADIENT, 0)
        )
        script.write_text(executor.library.reproducer(TF, claim))
        status, errors = executor.run_script(script, 60)
        assert status == 0, errors


@devices
@pytest.mark.slow
def test_keras_sets_a_backend_on_the_gpu_against_itself_on_the_cpu(real, request, monkeypatch):
    library = set_up(KerasLibrary, real, request)
    if not real:
        monkeypatch.setattr(vote, "has_cuda", lambda name: name == "torch")
    with RemoteExecutor(library, compile_cache(), []) as executor:
        panel = next(iter(executor.library.targets["keras"].panels.values()))
        assert [(each.name, each.trusted) for each in panel] == [
            (panel[0].name, True),
            (f"{panel[0].name}-cuda", False),
        ]
        [verdict] = executor.judge(
            "keras", through(executor.library, "backends", panel[1].name), [KERAS], 360
        )
        assert verdict.outcome is Outcome.VALID, verdict
        assert executor.plain(KERAS, 60).outcome is Outcome.VALID


def test_a_keras_reproducer_hides_the_gpu_from_its_witness_alone():
    blame, place = Blame(("torch-cuda",), ("torch",)), Place(0, Role.ACTIVATION, 1)
    claim = Claim(
        "title", through("keras", "backends", "torch-cuda"), "wrong-value", place, blame=blame
    )
    script = KerasLibrary(gpus=Gpus(("0",))).reproducer(KERAS, claim)
    compile(script, "repro.py", "exec")
    settings = script.partition("import keras")[0]
    assert "torch-cuda" not in settings
    assert settings.index("import sys") < settings.index("if sys.argv[1:]")
    assert '    os.environ["CUDA_VISIBLE_DEVICES"] = ""' in settings


@pytest.mark.slow
def test_a_tensorflow_model_files_variables_move_with_their_values(tmp_path):
    (tmp_path / "model.py").write_text("""import os
import tensorflow as tf
weight = tf.Variable(list(map(float, os.urandom(8))))
def model(x):
    return x * weight
def example_inputs():
    return (tf.constant(list(map(float, os.urandom(8)))),)
""")
    # In a process of its own, where a second CPU device stands in for the GPU.
    driver = """from pathlib import Path
import tensorflow as tf
from neuri.libraries.tf.executor.loading import of_file
from neuri.gpu import Gpus
from neuri.libraries.tf.cuda import TensorFlowDevice
[cpu] = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
device, case = TensorFlowDevice(Gpus(("0",), "cpu")), of_file(Path("model.py").absolute(), False)
device.placing = lambda: tf.device("/CPU:1")
moved = device.moved(case)
moved.reset()
results = [each.model(*each.calls[0].inputs)[0].numpy().tolist() for each in (case, moved)]
print(moved.variables[0].device[-5:], results[0] == results[1])"""
    output = subprocess.check_output([sys.executable, "-c", driver], cwd=tmp_path)
    assert output == b"CPU:1 True\n"
