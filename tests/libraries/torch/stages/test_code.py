"""Graphs with code: Python's state is compared after each call, and a script shows a difference."""

import pytest

from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.torch import TorchLibrary
from neuri.libraries.torch.adapter.lifting import as_code
from neuri.libraries.torch.stages.compile import Compile
from neuri.oracle import Judge, Kind
from neuri.stages.stage import Claim, Pipeline, Script

LIBRARY = TorchLibrary()
TARGET = "torch.aot_eager"
GRAPH = Graph.parse("""neuri-graph 2 torch
input x: float32[3] grad = normal()
input steps: int = 2
weight w: float32[3] = normal(seed=1)
run backward()
code
class Counter:
    calls = 0

class Model(torch.nn.Module):
    def __init__(self):
        global log
        super().__init__()
        log = []
        self.scale = torch.nn.Parameter(weight(0))
        self.count = 0

    def forward(self, x, steps):
        Counter.calls += 1
        self.count += Counter.calls
        log.append((steps, x.detach() + 1))
        return {step: x * self.scale + step for step in range(steps)}
""")


class Spoiling(Compile):
    """Runs a statement after each compiled call."""

    def __init__(self, statement):
        super().__init__("spoiling", "eager")
        self.source = f"""def spoil(model):
    def hook(model, inputs, outputs):
        log = model.forward.__globals__["log"]
        {statement}
    model.register_forward_hook(torch.compiler.disable(hook))
    return torch.compile(model, backend="eager")"""

    def _compile(self, job, model):
        names = {"torch": __import__("torch")}
        exec(self.source, names)
        return names["spoil"](model)

    def script(self, program, variant):
        return Script(["actual = run(spoil(Model()))"], definitions=[self.source])


@pytest.fixture(scope="module")
def judge():
    return Judge(LIBRARY, compile_cache())


def test_each_run_starts_from_the_same_state(judge):
    assert judge.executor.backend.run(GRAPH).outcome is Outcome.VALID
    [verdict] = judge.judge(TARGET, [GRAPH], pipeline=LIBRARY.targets[TARGET].pipeline("default"))
    assert (verdict.outcome, verdict.tested, verdict.dismissed) == (Outcome.VALID, True, None)


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("model.count += 1", "count=2"),
        ("log.pop()", "log is list()"),
        ("log[-1][1].add_(1)", "differs in 3 of 3 elements"),
        ("outputs[0] = outputs.pop(0)", "outputs is dict(1: tensor, 0: tensor)"),
    ],
)
def test_a_difference_in_state_is_a_fault_that_its_script_shows(judge, statement, said):
    pipeline = Pipeline(Spoiling(statement), "default")
    [verdict] = judge.judge(TARGET, [GRAPH], pipeline=pipeline)
    assert verdict.kind is Kind.VALUE and said in verdict.message
    claim = Claim("title", pipeline, verdict.kind, verdict.place)
    # Only `Model.__init__` resets state in a script, so this one has none in a class.
    program = GRAPH.program()
    program = program._replace(code=program.code.replace("Counter.calls += 1", "pass"))
    with pytest.raises(AssertionError):
        exec(pipeline.stage.reproducer(program, claim, None), {"__name__": "__main__"})
    exec(Spoiling("pass").reproducer(program, claim, None), {"__name__": "__main__"})


def test_nodes_become_code_with_the_same_results(judge):
    graph = Graph.parse("""neuri-graph 1 torch
input x: float32[2, 3] grad
weight w: float32[4] grad = normal(seed=1)
const c: float32[4] = normal(seed=2)
a = torch.nn.Linear(3, 4)(x)
b = torch.addcmul(a, w, c)
run backward()""")
    lifted = Graph(as_code(graph.program()))
    before, after = (judge.executor.eager(judge.load(each)).values for each in (graph, lifted))
    assert lifted.has_code
    for place, value in before.items():
        assert place.role == "state" or (value.data == after[place].data).all()


def test_inputs_still_share_in_a_call_with_other_values(judge):
    graph = Graph.parse("""neuri-graph 2 torch
input a: float32[2] storage(1)
input b: float32[2] storage(1)
c = torch.add(a, b)
run forward()
run forward(values="whole")""")
    for call in judge.load(graph).calls:
        a, b = call.inputs()
        assert a.data_ptr() == b.data_ptr()
