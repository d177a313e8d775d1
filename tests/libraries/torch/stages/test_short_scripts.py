"""A short script fails under a wrong stage, and only there."""

import pytest
import torch

from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.libraries.common.executor import Setup
from neuri.libraries.torch import TorchLibrary
from neuri.libraries.torch.adapter import helpers
from neuri.libraries.torch.adapter.tensors import TensorCache
from neuri.libraries.torch.short.sources import spelt
from neuri.libraries.torch.stages.compile import Compile
from neuri.oracle import Judge
from neuri.stages.stage import Claim, Pipeline
from neuri.triage import short_scripts

LIBRARY = TorchLibrary()
X = "input x: float32[2, 3]"
CODE = """
code
class Model(torch.nn.Module):
    def __init__(self):
        global log
        super().__init__()
        log = []
        self.count = 0

    def forward(self, x):
        self.count += 1
        log.append(self.count)
        return x * 2"""


def plus_one(model):
    return lambda *inputs: model(*inputs) + 1


def steeper(model):
    return lambda x: model(2 * x - x.detach())


def writing(model):
    return lambda x: [model(x), x.add_(1)][0]


def aliasing(model):
    return lambda x: x


def reusing(model):
    buffer = torch.zeros(2, 3)
    return lambda x: buffer.copy_(model(x))


def wider(model):
    return lambda x: model(x).double()


def miscounting(model):
    model.register_forward_hook(lambda *_: setattr(model, "count", model.count + 1))
    return model


def forgetting(model):
    model.register_forward_hook(lambda *_: model.forward.__globals__["log"].clear())
    return model


CASES = {
    "value": (f"{X}\ny = torch.sin(x)", plus_one, "float64 = f(x.double())"),
    "large": ("input x: float32[9, 9]\ny = torch.sin(x)", plus_one, "x = torch.randn(9, 9)"),
    "dtype": (f"{X}\ny = torch.sin(x)", wider, "assert actual.dtype == expected.dtype"),
    "random": (f"{X}\na = torch.abs(x)\ny = torch.poisson(a)", wider, "fallback_random"),
    "in place": (f"{X}\ny = torch.Tensor.mul_(x, 2)", plus_one, "f(x.clone())"),
    "hidden write": (
        f"{X}\ninput m: float32[3]\ninput v: float32[3] = uniform(1, 2)\n"
        "y = torch.nn.functional.batch_norm(x, m, v, training=True)\nz = torch.add(y, m)",
        plus_one,
        "y.clone()",
    ),
    "input": (f"{X}\ny = torch.sin(x)", writing, "actual = x"),
    "gradient": (
        f"{X} grad\ny: float32[2, 3] = torch.mul(x, 3)\nrun backward()",
        steeper,
        "x.grad",
    ),
    "aliasing": (f"{X}\ny = torch.clone(x)", aliasing, "x.fill_(7)"),
    "overwritten": (
        f"{X}\ny = torch.sin(x)\nrun forward()\nrun forward(seed=1)",
        reusing,
        "It must stay",
    ),
    "layer": (f"{X}\ny = torch.nn.Linear(3, 2)(x)", plus_one, "class Model"),
    "shared": (
        f"{X} storage(1)\ninput z: float32[3] storage(1)\ny = torch.Tensor.add_(x, 1)\n"
        "s = torch.add(y, z)",
        plus_one,
        "base1[:3]",
    ),
    "attribute": (X + CODE, miscounting, "assert actual == expected"),
    "global": (X + CODE, forgetting, "actual = log"),
}


@pytest.fixture(scope="module")
def judge():
    return Judge(LIBRARY, compile_cache())


def short_script(judge, text, pipeline, target):
    graph = Graph.parse(f"neuri-graph 2 torch\n{text}")
    graph, drawn = short_scripts.readable(judge.executor, graph) or (graph, ())
    [verdict] = judge.judge(target, [graph], pipeline=pipeline)
    assert verdict.fault
    claim = Claim("title", pipeline, verdict.kind, verdict.place, verdict.other, True, drawn=drawn)
    run = judge.executor.eager(judge.load(graph))
    return short_scripts.write(LIBRARY, judge.executor, graph, claim, run)


class Faked(Compile):
    """It stands in for `torch.compile`, so that nothing is compiled."""

    def __init__(self, mistake):
        super().__init__("faked", "eager")
        self.mistake = mistake

    def run_batch(self, executor, jobs):
        return [executor.observe(job.case, Setup(self.mistake)) for job in jobs]


@pytest.mark.parametrize("name", CASES)
def test_a_script_fails_only_if_the_stage_is_wrong(judge, monkeypatch, name):
    text, mistake, line = CASES[name]
    script = short_script(judge, text, Pipeline(Faked(mistake), "default"), "torch.aot_eager")
    assert line in script
    assert "__main__" not in script and "def run" not in script and "num_threads" not in script
    assert ("fallback_random" in script) is (name == "random")
    script = script.replace("torch._inductor.config.fallback_random = True", "")
    monkeypatch.setattr(torch, "compile", lambda model, **_: model)
    exec(script, {})
    monkeypatch.setattr(torch, "compile", lambda model, **_: mistake(model))
    with pytest.raises(AssertionError):
        exec(script, {})


def test_a_users_setting_is_in_the_script_once(judge):
    setting = "torch._dynamo.config.specialize_int"
    library, graph = LIBRARY.overriding({setting: True}), Graph.parse(f"neuri-graph 1 torch\n{X}")
    claim = Claim("title", LIBRARY.targets["torch.aot_eager"].pipeline("default"), "exception")
    script = short_scripts.write(library, judge.executor, graph, claim, None)
    assert script.count(f"{setting} = True") == 1 and "__main__" not in script


@pytest.mark.parametrize("mode", ["cond(taken=False)", "while_loop(0, 3, 1)"])
def test_control_flow_is_pytorchs_own(judge, monkeypatch, mode):
    def wrong(model):
        return lambda x: [each + 1 for each in model(x)]

    text = f"{X}\ny = torch.sin(x)\nunder {mode}"
    script = short_script(judge, text, Pipeline(Faked(wrong), "default"), "torch.aot_eager")
    assert f"torch.{mode.partition('(')[0]}(" in script and script.count("\n") <= 20
    exec(script, {})
    monkeypatch.setattr(torch, "compile", lambda model, **_: lambda x: torch.sin(x) + 1)
    with pytest.raises(AssertionError):
        exec(script, {})


@pytest.mark.parametrize(
    ("variant", "text"),
    [
        ("channels-last", "input x: float32[2, 3, 2, 2] grad\ny = torch.sin(x)\nrun backward()"),
        ("conjugated", "input x: complex64[3]\ny = torch.sin(x)"),
        ("sparse", f"{X}\ny = torch.sin(x)"),
        ("mkldnn", f"{X}\ny = torch.relu(x)"),
        ("quantised", f"{X}\ny = torch.relu(x)"),
        ("vmap", f"{X}\ninput z: float32[3]\ny = torch.Tensor.add_(x, z)"),
        ("vmap-rest", f"{X}\ninput z: float32[3]\ny = torch.add(x, z)"),
        ("precision", f"{X}\ny = torch.sin(x)"),
        ("out-of-place", f"{X}\ny: float32[2, 3] = torch.Tensor.sin_(x)"),
        ("reverse-mode", f"{X}\ny = torch.nn.Linear(3, 2)(x)"),
        ("functionalize", f'{X}\ny = torch.sin(x)\nunder functionalize(remove="mutations")'),
        ("transform", f"{X}\ny = torch.sin(x)\nunder jvp()"),
        ("transform", f"{X}\ny: float32[2, 3] = torch.sin(x)\nunder vjp()"),
        (
            "foreach-optimizer",
            f'{X}\ny: float32[2, 3] = torch.sin(x)\nunder optimizer("Adam", foreach=True)',
        ),
    ],
)
def test_a_relations_script_passes_where_the_library_is_right(judge, variant, text):
    graph = Graph.parse(f"neuri-graph 1 torch\n{text}")
    pipeline = LIBRARY.targets["torch.eager"].pipeline(variant)
    run = judge.executor.eager(judge.load(graph))
    place = max(at for at in run.values if at[:2] == (0, "output"))
    claim = Claim("title", pipeline, "wrong-value", place)
    script = short_scripts.write(LIBRARY, judge.executor, graph, claim, run)
    assert "__main__" not in script and script.count("\n") <= 35
    exec(script, {})


@pytest.mark.parametrize(
    "source",
    [
        "float32[2, 3]",
        "bfloat16[2, 2, 2] = special(seed=3)",
        "complex64[3] = uniform(0, 1)",
        "uint8[7, 7]",
        "int32[7, 7] = integers(-3, 3, seed=2)",
        "float16[7, 7] = full(0.1)",
        "bool[]",
        "float64[0, 2]",
        "float32[2, 3] strides(1, 2)",
        "float32[2, 3] strides(6, 2)",
        "float32[2, 3] strides(0, 1)",
        "float32[2, 3] strides(7, 2) offset(3)",
        "float32[2, 3, 2, 2] strides(12, 1, 6, 3)",
    ],
)
def test_a_source_is_spelt_exactly_and_without_a_helper(source):
    graph = Graph.parse(f"neuri-graph 1 torch\ninput x: {source}\ny = torch.clone(x)")
    [source] = graph.program().sources
    made, expected = eval(spelt(source), {"torch": torch}), TensorCache().dense(source)
    torch.testing.assert_close(made, expected, rtol=0, atol=0, equal_nan=True, check_stride=True)


def test_only_results_that_overlap_are_aliases(judge):
    def aliases(second):
        text = (
            f"{X}\na = torch.sin(x)\nb = torch.flatten(a)\np = torch.narrow(b, 0, 0, 3)\n{second}"
        )
        graph = Graph.parse(f"neuri-graph 1 torch\n{text}\nreturn p, q")
        return judge.executor.eager(judge.load(graph)).aliases

    assert not aliases("q = torch.narrow(b, 0, 3, 3)")
    assert aliases("q = torch.narrow(b, 0, 2, 3)")
    x = torch.zeros(8)
    assert not helpers.overlap(x[::2], x[1::2])
    assert helpers.overlap(x[1:2], x.view(torch.uint8)[7:9])
