"""What a campaign makes of its packs."""

import pickle
from contextlib import contextmanager

import numpy as np

from neuri.fuzz.packs import Compile, Familiarity, Packs
from neuri.fuzz.sources.base import Candidate
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.graph.packing import packed
from neuri.oracle import Verdict
from tests.fake_library import chain

GRAPHS = [chain("neg(_)"), chain("abs(_)", "relu(_)", "neg(_)"), chain("flip(_)")]
PACK = Graph(packed([each.program() for each in GRAPHS[:2]]).program)
PASSED = Verdict(Outcome.VALID)


@contextmanager
def watching(compiled):
    yield
    compiled.hits.append(np.array([7]))
    compiled.seconds += 4


def compiled_pack():
    in_flight = []
    packs = Packs([Candidate(each, "seed", True) for each in GRAPHS], watching, in_flight.append)
    with packs.around((0, 1), PACK, "parallel"):
        pass
    return packs, [pickle.loads(each) for each in in_flight]


def shares(verdicts, familiarity):
    compiles = [Compile() for _ in GRAPHS]
    compiled_pack()[0].share_out(GRAPHS, verdicts, compiles, familiarity)
    return [(each.seconds, len(each.hits)) for each in compiles]


def test_a_death_in_a_pack_has_the_pack_judged_again_with_the_batch():
    _, (during, after) = compiled_pack()
    assert [each.graph.digest for each in during] == [each.digest for each in (*GRAPHS, PACK)]
    assert during[-1].route.variant == "parallel"
    assert len(after) == len(GRAPHS)


def test_cost_is_shared_by_size_and_sites_go_to_the_least_familiar_member():
    familiarity = Familiarity()
    assert shares([PASSED] * 3, familiarity) == [(1, 0), (3, 1), (0, 0)]


def test_sites_of_a_pack_with_a_failing_member_go_to_that_member():
    verdicts = [Verdict(Outcome.UNSUPPORTED), PASSED, PASSED]
    assert shares(verdicts, Familiarity()) == [(1, 1), (3, 0), (0, 0)]
