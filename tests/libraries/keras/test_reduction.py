"""The reduction of a layer's keywords, with a judge that only reads the graph."""

from types import SimpleNamespace

import pytest

from neuri._core import Rules
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.keras import KerasLibrary
from neuri.oracle import Kind, Verdict
from neuri.stages.observation import Phase, Place, Role
from neuri.stages.stage import Blame
from neuri.triage.finding import Fault
from neuri.triage.reduction import Reduction

LIBRARY = KerasLibrary()
pytestmark = pytest.mark.skipif("keras" not in LIBRARY.targets, reason="needs two backends")

BLAME = Blame(("jax",), ("torch",), Phase.FORWARD)
WRONG = Verdict(Outcome.FAULT, Kind.VALUE, place=Place(1, Role.ACTIVATION, 1), blame=BLAME)
RNN = """a, b = keras.layers.SimpleRNN(units=5, return_state=True, recurrent_dropout=0.4, \
stateful=True, unroll=True, seed=2, activation="selu", kernel_initializer="truncated_normal", \
go_backwards=True, recurrent_regularizer="L1L2", bias_regularizer="l2", use_bias=False)(x)"""


def reduction(nodes, is_wrong, typed=lambda graph, seconds: graph):
    graph, tries = Graph.parse(f"neuri-graph 1 keras\ninput x: float32[1, 1, 1]\n{nodes}"), []

    def judge(target, pipeline, graphs, seconds, is_try):
        tries.extend(graphs)
        return [WRONG if is_wrong(str(each)) else Verdict(Outcome.VALID) for each in graphs]

    executor = SimpleNamespace(library=LIBRARY, judge=judge, typed=typed, cpu_seconds=lambda: 0)
    fault = Fault(graph, "keras", LIBRARY.targets["keras"].pipeline("default", ""), WRONG)
    return Reduction(executor, Rules("keras"), fault, 60), tries


@pytest.mark.parametrize("needed", [{"stateful"}, {"stateful", "go_backwards"}, {"return_state"}])
def test_a_lone_layer_keeps_only_the_keywords_that_it_needs(needed):
    made, tries = reduction(f"{RNN}\nreturn b, a", lambda text: all(x in text for x in needed))
    made.replace_operators(lambda: True)
    [node] = made.fault.graph.program().nodes
    assert node.layer.kwargs.keys() == {"units", *needed}
    assert len(node.outputs) == 1 + ("return_state" in needed)
    assert len(tries) <= 10 * len(needed)


def test_the_reader_of_a_lost_result_gets_the_first():
    nodes = f"{RNN}\nc = keras.layers.ReLU()(b)\nreturn c"
    made, _ = reduction(nodes, lambda text: "stateful" in text and "ReLU" in text)
    made.replace_operators(lambda: True)
    program = made.fault.graph.program()
    assert (program.nodes[1].args[0].index, program.returns) == (1, (2,))


def test_a_fault_of_state_needs_no_training():
    nodes = f"{RNN}\nrun train(steps=2)"
    made, _ = reduction(nodes, lambda text: "train" in text or text.count("forward") == 2)
    made.drop_nodes(lambda: True)
    assert [step.name for step in made.fault.graph.program().plan] == ["forward", "forward"]


def test_a_vote_does_not_move_to_an_empty_result():
    def typed(graph, seconds):
        shape = "[1, 1]" if "unroll" in str(graph) else "[1, 0]"
        return Graph.parse(str(graph).replace("v0 =", f"v0: float32{shape} ="))

    made, _ = reduction("a = keras.layers.GRU(units=1, unroll=True, seed=1)(x)", bool, typed)
    made.replace_operators(lambda: True)
    assert made.fault.graph.program().nodes[0].layer.kwargs.keys() == {"units", "unroll"}
