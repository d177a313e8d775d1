"""The benchmark of misses spoils only what is settled."""

import pytest

from bench.misses.judging import Examiner, excuse, spoilt_cases
from bench.misses.spoiler import Spoiler
from neuri.graph import Graph
from neuri.libraries.registry import library_of
from neuri.process import Server

pytestmark = pytest.mark.slow

UNSETTLED = """neuri-graph 1 torch
input x: float32[6] = normal(seed=1)
exact: float32[6] = torch.neg(x)
drawn: float32[6] = torch.rand_like(x)
fresh: float32[6] = torch.empty_like(x)
return exact, drawn, fresh
"""


def spoilt_outputs(examiner, channel, graph):
    executor = examiner.judge.executor
    spoiler = Spoiler(executor, graph, None, executor.eager(executor.load(graph)), 1)
    spoils = [spoil for _ in range(20) for spoil in spoiler.spoils(6)]
    return {(spoil.way, spoil.place.number) for spoil in spoils if spoil.elements}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(Examiner, library_of("torch.eager"), tmp_path_factory.mktemp("cache")) as server:
        yield server


def test_random_and_uninitialised_values_are_not_called_wrong(server):
    assert server.run(spoilt_outputs, Graph.parse(UNSETTLED), seconds=60) == {
        *((way, 0) for way in ("one element", "tail", "sign", "not finite")),
        ("not finite", 1),
    }


def test_the_oracle_reports_a_spoilt_plain_result(server):
    graph = Graph.parse("neuri-graph 1 torch\ninput x: float32[6] = normal()\ny = torch.neg(x)\n")
    cases = server.run(spoilt_cases, graph, seconds=60)
    assert [server.run(excuse, case, seconds=60) for case in cases] == [None, None]
