"""`check` runs a model as its user does: with caches, for several calls, and with its state."""

import gc
import itertools
import sys
import textwrap

import pytest
import torch

from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.libraries.common import model_file, plan
from neuri.libraries.torch import TorchLibrary
from neuri.libraries.torch.adapter.placement import making_on
from neuri.libraries.torch.executor import loading
from neuri.libraries.torch.stages.compile import Compile
from neuri.oracle import Judge, Kind, ModelFile
from neuri.oracle.compare import differences
from neuri.stages.stage import Job

LIBRARY = TorchLibrary()
ONES = "torch.ones(4),"
COUNTERS = {
    "global": "count = 0.0\ndef model(x):\n    global count\n    count += 1\n    return x * {}",
    "tensor": "count = torch.zeros(())\ndef model(x):\n    count.add_(1)\n    return x * {}",
    "attribute": """
        class Model(torch.nn.Module):
            count = 0
            def forward(self, x):
                count = self.count = self.count + 1
                return x * {}""",
}


@pytest.fixture(scope="module")
def judge():
    return Judge(LIBRARY, compile_cache())


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(model, inputs=ONES):
        maker = f"def example_inputs():\n    base = torch.arange(8.0)\n    return {inputs}\n"
        (tmp_path / "model.py").write_text(f"import torch\n{textwrap.dedent(model)}\n{maker}")
        return ModelFile(tmp_path / "model.py", False, tmp_path)

    return write


def verdict_on(judge, case):
    pipeline = LIBRARY.targets["torch.aot_eager"].pipeline("default")
    return judge.judge("torch.aot_eager", [case], pipeline=pipeline, quick=False)[0]


@pytest.mark.parametrize("model", COUNTERS.values(), ids=COUNTERS)
def test_state_that_goes_stale_late_is_a_fault(judge, file, model):
    right = verdict_on(judge, file(model.format("count")))
    assert right.tested and not (right.fault or right.dismissed)
    stale = "(count - 1.0 * (count > 3.5) * torch.compiler.is_compiling())"
    wrong = verdict_on(judge, file(model.format(stale)))
    assert wrong.fault, wrong
    assert (wrong.kind, wrong.place.call) == (Kind.VALUE, 3)


def test_a_trace_is_not_blamed_for_fixing_pythons_state(judge, file):
    counting = file(COUNTERS["attribute"].format("count"))
    assert judge.variants("torch.script", counting) == ["script"]
    assert "trace" in judge.variants("torch.script", file("model = torch.nn.Linear(4, 2)"))
    normalising = file("model = torch.nn.BatchNorm1d(2)", "base.view(4, 2),")
    assert judge.variants("torch.export", normalising)


def test_a_file_draws_the_same_globals_for_each_run(judge, file):
    case = judge.load(file("import numpy\nw = numpy.random.rand()\nmodel = lambda x: x * w"))
    assert not list(differences(judge.executor.eager(case), judge.executor.eager(case), True))


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        ("def model(a, b):\n    a.neg_()\n    return b[:2]", "base, base[3:]"),
        ("def model(a, b):\n    a.neg_()\n    return b + 1", "base, base"),
        ("g = torch.ones(4)\ndef model(a):\n    g[1:] += 1\n    return a + 1, g", "g[:2],"),
        ("g = [torch.ones(4)]\ndef model(a):\n    return g[0].add_(a)", ONES),
    ],
)
def test_the_float64_run_keeps_what_shares_storage(judge, file, model, inputs):
    case = judge.load(file(model, inputs))
    eager, precise = judge.executor.eager(case), judge.executor.precise(case)
    for place, value in eager.values.items():
        assert precise.values[place].data.dtype == "float64"
        assert precise.values[place].data.tolist() == value.data.tolist()


def test_there_is_no_float64_run_if_two_dtypes_share_storage(judge, file):
    case = file("def model(a, b):\n    a.neg_()\n    return b + 1", "base, base.view(torch.int32)")
    assert judge.executor.precise(judge.load(case)).message.startswith("NotImplementedError")


def test_inputs_share_storage_on_a_device_too():
    base = torch.arange(8.0)
    whole, tail = making_on("meta", lambda: (base, base[3:]))()
    assert whole.untyped_storage() is tail.untyped_storage() and tail.storage_offset() == 3


def test_only_a_quick_run_of_what_is_compiled_once_turns_the_caches_off(judge, file):
    seen = []

    def peek(module, _):
        caches = torch._inductor.config.fx_graph_cache
        seen.append((caches, torch._functorch.config.enable_autograd_cache))
        return module

    class Peeking(Compile):
        def backend(self):
            return peek

    graph = Graph.parse("neuri-graph 1 torch\ninput x: float32[3]\ny = torch.sin(x)")
    for case, quick in (graph, True), (graph, False), (file("model = lambda x: x + 1"), True):
        seen.clear()
        Peeking("peek", "").run(judge.executor, Job(judge.load(case), "default", quick=quick))
        are_on = not (quick and case is graph)
        assert set(seen) == {(are_on, are_on)}


def test_a_plan_of_several_steps_comes_back_to_its_first():
    text = "neuri-graph 1 torch\ninput x: float32[3] grad\ny = torch.sin(x)\n"
    program = Graph.parse(f"{text}run forward()\nrun backward()").program()
    assert [call.step for call in plan.calls(program)] == [0, 1, 0]


def test_unloading_a_graph_leaves_a_file_with_the_same_number_loaded(judge, file, monkeypatch):
    monkeypatch.setattr(model_file, "_numbers", itertools.count(10**6))
    loaded = judge.load(file(COUNTERS["attribute"].format("count")))
    name = type(loaded.model()).__module__
    monkeypatch.setattr(loading, "_serial", itertools.count(int(name.rpartition("_")[2])))
    judge.load(Graph.parse("neuri-graph 1 torch\ninput x: float32[3]\ny = torch.sin(x)"))
    gc.collect()
    assert name in sys.modules
