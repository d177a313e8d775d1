"""The judge, as a campaign calls it, on the fake library."""

import pickle
from contextlib import contextmanager

import pytest

from neuri.graph import Graph
from neuri.oracle import Judge
from tests import fake_library
from tests.fake_library import chain


@pytest.fixture
def judge(tmp_path):
    return Judge(fake_library.FakeLibrary(), tmp_path, fake_library.rules())


def test_each_graph_of_a_batch_gets_its_own_verdict(judge):
    cancelling = "float32[1, 3] = literal(1e8, -1e8, 1.0)"
    batch = {
        chain("relu(_)"): ("valid", None, None, False),
        chain("abs(_)", "neg(_)"): ("fault", "wrong-value", None, False),
        chain("transpose(_)", "transpose(_)"): ("fault", "exception", None, False),
        chain("sum(_, 1)", source=cancelling): ("valid", "wrong-value", "rounding", False),
        chain("jitter(_)"): ("valid", "wrong-value", "randomness", False),
        chain("neg(_)", source="float16[2]"): ("unsupported", None, None, False),
        chain("copy(_)"): ("valid", None, None, True),
        chain("sum(_, 9)"): ("invalid", None, None, False),
    }
    verdicts = pickle.loads(pickle.dumps(judge.judge("fake.compiler", list(batch))))
    assert [(v.outcome, v.kind, v.dismissed, v.fell_back) for v in verdicts] == [*batch.values()]


def test_each_compile_is_wrapped_under_the_position_of_its_graph(judge):
    entered = []

    @contextmanager
    def around(position):
        entered.append(position)
        yield

    judge.judge("fake.compiler", [chain("neg(_)"), chain("sum(_, 9)"), chain("abs(_)")], around)
    assert entered == [0, 2]


def test_eager_mode_is_not_blamed_for_having_fewer_digits_than_float64(judge):
    graph = chain("sum(_, 1)", source="float32[1, 3] = literal(1e8, 1.0, -1e8)")
    [verdict] = judge.judge("fake.eager", [graph])
    assert (verdict.outcome, verdict.variant, verdict.dismissed) == (
        "valid",
        "precision",
        "rounding",
    )


def test_a_trait_excuses_only_the_results_that_come_from_its_operator(judge):
    text = "neuri-graph 1 fake\ninput x: float32[5, 7]\nr = fake.jitter(x)\na = fake.abs({})\n"
    beside, after = (
        Graph.parse(text.format(each) + "n = fake.neg(a)\nreturn n, r") for each in "xr"
    )
    verdicts = judge.judge("fake.compiler", [beside, after])
    assert [(v.fault, v.dismissed) for v in verdicts] == [(True, None), (False, "randomness")]
