import runpy
import tempfile
from pathlib import Path

import pytest
import torch

from neuri.errors import UnusableTarget
from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.torch import TorchLibrary
from neuri.libraries.torch.stages import aoti
from neuri.oracle import Judge, Kind
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Claim, Pipeline

TARGET, DEFAULT = "torch.aoti", aoti.TARGET.pipeline("default")


def graph(text):
    return Graph.parse(f"neuri-graph 1 torch\n{text}")


TANH = graph("input x: float32[9]\ny = torch.tanh(x)")
WRITES = graph("""
input x: float32[3, 4] strides(1, 3) = normal(seed=1)
input y: float32[3, 4] = normal(seed=2)
a = torch.nn.BatchNorm1d(4)(x)
b = torch.Tensor.add_(y, a)
c = torch.transpose(b, 0, 1)
return a, b, c
""")


@pytest.fixture(scope="module")
def judge():
    return Judge(TorchLibrary(), compile_cache())


def test_a_package_is_for_inference_with_one_shape(judge):
    def variants(plan):
        return judge.variants(TARGET, graph(f"input x: float32[3] grad\ny = torch.sin(x)\n{plan}"))

    assert variants("run forward()") == ["default", "dynamic"]
    assert variants("run backward()") == []
    assert variants("run forward()\nrun forward(shapes=[[5]])") == []


def test_a_fault_of_export_shows_in_the_first_stage(judge, monkeypatch):
    def export(*args, **kwargs):
        raise IndexError("planted")

    monkeypatch.setattr(torch.export, "export", export)
    first = aoti.TARGET.stages[0]
    for pipeline in (DEFAULT, Pipeline(first, "default")):
        [verdict] = judge.judge(TARGET, [TANH], pipeline=pipeline)
        assert (verdict.fault, verdict.message) == (True, "IndexError: planted")
    assert first.name == "export"


@pytest.mark.slow
@pytest.mark.parametrize("variant", aoti.TARGET.variants)
def test_a_healthy_graph_passes_though_it_writes_to_inputs_and_buffers(judge, variant):
    [verdict] = judge.judge(TARGET, [WRITES], pipeline=aoti.TARGET.pipeline(variant))
    assert (verdict.outcome, verdict.tested) == (Outcome.VALID, True), verdict
    assert verdict.dismissed in (None, "negligible error"), verdict


@pytest.mark.slow
def test_a_package_is_unpacked_in_the_cache_and_removed(judge, monkeypatch):
    load, loaded = torch._inductor.aoti_load_package, []

    def noting(package):
        model = load(package)
        maps = Path("/proc/self/maps").read_text().splitlines()
        loaded.extend(Path(line.split()[-1]) for line in maps if line.endswith(".wrapper.so"))
        return model

    monkeypatch.setattr(torch._inductor, "aoti_load_package", noting)
    judge.judge(TARGET, [TANH], pipeline=DEFAULT)
    assert loaded
    assert all(each.is_relative_to(compile_cache()) and not each.exists() for each in loaded)
    assert Path(tempfile.gettempdir()).is_dir()


@pytest.mark.slow
def test_a_wrong_package_is_a_fault_that_its_script_shows(judge, monkeypatch, tmp_path):
    from torch._inductor.codegen.cpp import CppOverrides, CppVecOverrides

    for overrides in (CppOverrides, CppVecOverrides):
        monkeypatch.setattr(overrides, "tanh", staticmethod(overrides.sin))
    assert judge.judge(TARGET, [TANH], pipeline=DEFAULT)[0].kind is Kind.VALUE

    script = tmp_path / "repro.py"
    claim = Claim("title", DEFAULT, "wrong-value", Place(0, Role.OUTPUT, 0))
    script.write_text(TorchLibrary().reproducer(TANH, claim))
    assert "neuri" not in script.read_text()
    with judge.executor.compiler.fresh_state(), pytest.raises(AssertionError, match="not close"):
        runpy.run_path(str(script), run_name="__main__")


@pytest.mark.slow
def test_a_build_that_fails_is_a_fault_only_if_a_trivial_package_builds(judge, compiler_without):
    with compiler_without("AOTInductorModel"), pytest.raises(UnusableTarget, match="refused"):
        judge.judge(TARGET, [TANH], pipeline=DEFAULT)
    with compiler_without("tanh"):
        [verdict] = judge.judge(TARGET, [TANH], pipeline=DEFAULT)
    assert (verdict.fault, verdict.message) == (True, "CppCompileError: refused")
