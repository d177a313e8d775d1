import pytest

from neuri.graph import Graph
from neuri.graph.reducer import Reducer
from neuri.rules import load_rules
from neuri.triage.thresholds import shrink_extents

GRAPH = """neuri-graph 1 torch
input x: float32[3, 8191] strides(1, 3)
input i: int64[4] = integers(0, 8191)
a: float32[3, 4] = torch.index_select(x, 1, i)
b: float32[24573] = torch.reshape(x, [24573])"""


@pytest.fixture(scope="module")
def rules():
    return load_rules("torch")


@pytest.mark.parametrize(
    ("fails", "least", "most_tries"),
    [
        (lambda n: n > 4096, 4097, 17),
        (lambda n: n >= 3000, 3000, 28),
        (lambda n: n > 16 and n % 16 != 0, 17, 6),
        (lambda n: n == 8191, 8191, 17),
    ],
)
def test_an_extent_stops_at_the_threshold_that_the_fault_needs(rules, fails, least, most_tries):
    tried = []

    def predicate(batch):
        tried.extend(batch)
        return [fails(each.program().sources[0].type.shape[1]) for each in batch]

    reducer = Reducer(Graph.parse(GRAPH), predicate, lambda graph: graph)
    shrink_extents(reducer, rules)
    program = reducer.graph.program()
    x, index = program.sources
    assert (x.type.shape, x.strides) == ((3, least), (1, 3))
    assert index.recipe.args == (0, least)
    assert program.nodes[1].args[1] == [3 * least]
    assert len(tried) <= most_tries
