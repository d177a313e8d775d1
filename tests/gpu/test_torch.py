"""PyTorch on a GPU. Without a GPU, the CPU stands in for one, and `meta` shows what is placed."""

import subprocess
import sys

import pytest
import torch

from neuri.fuzz.settings import compile_cache
from neuri.gpu import Gpus
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.torch import TorchLibrary
from neuri.libraries.torch.adapter import modes
from neuri.libraries.torch.cuda import TorchDevice
from neuri.libraries.torch.executor.loading import of_program
from neuri.process import Limits, Server
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Claim
from neuri.triage.check import check
from neuri.triage.executor import RemoteExecutor
from tests.gpu import jobs
from tests.gpu.real import set_up_for_a_real_gpu
from tests.pipelines import through

GRAPH = Graph.parse("""neuri-graph 1 torch
input x: float32[3, 4] grad strides(1, 5) offset(2) = normal(seed=1)
weight w: float32[4] grad = normal(seed=2)
weight m: float32[4] = normal(seed=3)
const c: float32[3, 4] strides(1, 3) = normal(seed=4)
const d: float32[4] = normal(seed=5)
a: float32[3, 4] = torch.mul(x, w)
o: float32[3, 4] = torch.ones([3, 4])
b: float32[3, 4] = torch.addcmul(a, c, o)
e: float32[3, 4] = torch.add(b, d)
f: float32[3, 4] = torch.nn.BatchNorm1d(4){running_mean=m}(e)
run backward()
""")


def test_a_moved_model_leaves_nothing_on_the_cpu():
    device, case = TorchDevice(Gpus(("0",), "meta")), of_program(GRAPH.program())
    moved = device.moved(case)
    with device.placing():
        model, [x] = moved.model(), moved.inputs()
        model(x).sum().backward()
    assert (x.grad.is_meta, x.stride(), x.storage_offset()) == (True, (1, 5), 2)
    assert all(each.grad.is_meta for each in model.parameters())
    assert [each.is_meta for each in model.buffers()] == [True] * len([*case.model().buffers()])


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=pytest.mark.gpu)])
def library(request):
    if request.param == "cuda":
        return set_up_for_a_real_gpu(TorchLibrary())
    request.getfixturevalue("two_gpus")
    return TorchLibrary(gpus=Gpus(("0",), device="cpu"))


def test_a_healthy_graph_passes_and_so_does_its_reproducer(library, tmp_path):
    targets = ["torch.eager", "torch.script"]
    if library.gpus.device == "cuda":
        targets += ["torch.aot_eager", "torch.inductor", "torch.export"]
    with RemoteExecutor(library, compile_cache(), []) as executor:
        for target in targets:
            result = check(executor, GRAPH, target, None)
            assert (result.verdict.outcome, bool(result.variants)) == (Outcome.VALID, True), result
        if library.gpus.device != "cuda":
            return  # The test below runs a reproducer without a new interpreter.
        script = tmp_path / "repro.py"
        claim = Claim("title", through(library, "cuda"), "wrong-value", Place(0, Role.GRADIENT, 0))
        script.write_text(executor.library.reproducer(GRAPH, claim._replace(baseline=True)))
        status, errors = executor.run_script(script, 60)
        assert status == 0, errors


def test_a_reproducer_moves_its_model(tmp_path):
    library = TorchLibrary(gpus=Gpus(("0",), device="meta"))
    script = tmp_path / "repro.py"
    script.write_text(library.reproducer(GRAPH, Claim("title", None, "crash")))
    # In a process of its own, as it changes global settings.
    driver = """import runpy, torch
torch.meta = torch.cpu  # For `synchronize`.
names = runpy.run_path("repro.py", run_name="__main__")
print({each.device.type for each in names["Model"]().parameters()})"""
    assert subprocess.check_output([sys.executable, "-c", driver], cwd=tmp_path) == b"{'meta'}\n"


@pytest.mark.gpu
def test_an_index_out_of_range_is_refused_and_is_no_fault():
    graph = Graph.parse("""neuri-graph 1 torch
input x: float32[3]
input i: int64[1] = literal(7)
y = torch.index_select(x, 0, i)
""")
    with RemoteExecutor(set_up_for_a_real_gpu(TorchLibrary()), compile_cache(), []) as executor:
        assert executor.plain(graph, 60).outcome is Outcome.INVALID


def test_autocast_is_for_the_device_that_the_graph_runs_on(monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda device, dtype: lambda function: device)
    assert modes.autocast(print, torch.bfloat16) == "cpu"
    with torch.device("meta"):
        assert modes.autocast(print, torch.bfloat16) == "meta"


@pytest.mark.gpu
def test_a_cuda_graph_of_pytorchs_gives_its_kernels():
    gpus = set_up_for_a_real_gpu(TorchLibrary()).gpus
    with Server(jobs.prepare, gpus, limits=Limits(2 * Gpus.HOST_MEMORY)) as server:
        names = server.run(jobs.kernels_of_a_real_graph, seconds=120)
    assert any(b"sin_kernel" in name for name in names), names
