"""COMET's measures and search in whole campaigns on the fake library."""

from neuri._core import MUTATORS
from neuri.fuzz.settings import Strategy
from tests.coverage.sample import needs_traps

pytestmark = needs_traps


def test_counts_of_two_workers_carry_over_to_the_next_run(campaign):
    first, _ = campaign(jobs=2, runs=600)
    counts = first.diversity["fake"]
    assert counts == first.targets["fake.eager"].diversity
    assert all(
        0.7 * each["possible"] < each["covered"] <= each["possible"] for each in counts.values()
    )
    second, _ = campaign(runs=1)
    assert second.diversity == first.diversity


def test_comets_search_uses_its_eight_mutators_alone(campaign):
    status, _ = campaign(strategy=Strategy.COMET, runs=200)
    origins = status.targets["fake.eager"].origins
    del origins["seed"]
    origins.pop("self_check", None)
    assert {"insert", "connect"} <= set(origins) <= set(MUTATORS[:8])
    assert status.tally.bugs == 0 and status.tally.valid > 150
