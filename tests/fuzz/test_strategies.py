"""A strategy is a list of sources, of which the rest of a campaign knows nothing."""

from neuri.fuzz.settings import Strategy
from neuri.fuzz.sources.base import Candidate, Source
from neuri.fuzz.sources.single_calls import SingleCalls
from neuri.fuzz.strategies import SEARCHES, Search, Weighted
from tests.coverage.sample import needs_traps
from tests.fake_library import chain

pytestmark = needs_traps


class Ladder(Source):
    """Proposes a longer graph only once it has been told that the last one ran."""

    origins = ("generate",)
    droppable = False
    _nodes = 1

    def candidates(self, random):
        while self._nodes <= 5:
            yield Candidate(chain(*["neg(_)"] * self._nodes), "generate", True)

    def least_share(self):
        return 0.5

    def note_result(self, candidate, new_sites, diverse):
        self._nodes += candidate.origin == "generate"


def test_a_new_source_gets_its_least_share_and_its_feedback(campaign, monkeypatch):
    search = Search([Weighted(SingleCalls, fast=1), Weighted(Ladder)], guided=True)
    monkeypatch.setitem(SEARCHES, Strategy.GUIDED, search)
    status, _ = campaign(runs=60)
    origins = status.targets["fake.eager"].origins
    assert (
        {"seed", "rule", "generate"}
        <= set(origins)
        <= {"seed", "rule", "generate", "shrink", "sweep"}
    )
    assert (origins["generate"].valid, origins["generate"].nodes) == (5, 1 + 2 + 3 + 4 + 5)
