from collections import Counter
from random import Random

import numpy as np
import pytest

from neuri._core import MUTATORS
from neuri.fuzz.heuristics.costs import Costs
from neuri.fuzz.heuristics.mcmc import MutatorChain
from neuri.fuzz.heuristics.scheduler import Scheduler
from neuri.fuzz.heuristics.yields import Yields, capped
from neuri.fuzz.queues import split_time
from neuri.libraries.registry import known_library
from tests.fake_library import chain


def draws(scores):
    chain = MutatorChain(scores, Random(0))
    counts = Counter(chain.next() for _ in range(200_000))
    return [counts[mutator] / 200_000 for mutator in range(len(scores))]


def test_eight_mutators_are_drawn_with_comets_geometric_distribution():
    expected = [0.4 * 0.6**rank / (1 - 0.6**8) for rank in range(8)]
    assert draws(range(8, 0, -1)) == pytest.approx(expected, abs=0.01)


def test_equal_scores_give_equal_draws():
    assert draws([1.0] * 5) == pytest.approx([0.2] * 5, abs=0.01)


def test_both_new_sites_and_diversity_raise_a_mutators_score():
    yields = Yields(MUTATORS)
    for _ in range(100):
        for mutator, name in enumerate(MUTATORS):
            yields.charge(name, 0.1 if mutator == 2 else 0.01, mutator in (0, 2), mutator == 1)
    finds, diverse, slow_finds, barren = yields.scores(MUTATORS)[:4]
    assert finds > slow_finds > barren and diverse > barren


def test_seeds_are_drawn_by_yield_per_second():
    scheduler = Scheduler()
    for _ in range(4):
        scheduler.add(0.001)
    for _ in range(20):
        scheduler.charge(0, 0.001, found=True)
        scheduler.charge(1, 0.05, found=True)
        scheduler.charge(2, 0.05, found=False)
    counts = Counter(scheduler.draw(10_000, seed=0))
    assert counts[0] > counts[3] > counts[1] > counts[2] > 0


def test_a_reserved_parent_is_drawn_only_when_it_is_asked_for():
    scheduler = Scheduler()
    scheduler.add(1.0, reserved=True)
    assert scheduler.draw(5, 0) == []
    scheduler.add(1.0)
    assert (scheduler.draw(5, 0), scheduler.draw(2, 0, among=[0])) == ([1] * 5, [0, 0])


def test_sources_get_their_cpu_time_whatever_a_graph_costs_and_however_many_are_refused():
    groups, costs, taken = [["rule"], ["hazard"]], [0.1, 1.0], [0.3, 1.0]
    yields, random, spent = Yields(["rule", "hazard"]), Random(0), [0.0, 0.0]
    for _ in range(300):
        weights = yields.weights(groups, np.ones(2), catch_up=True)
        for at in random.choices([0, 1], weights, k=16):
            if random.random() < taken[at]:
                yields.charge(groups[at][0], costs[at], 0, False)
                spent[at] += costs[at]
    assert 0.4 < spent[0] / sum(spent) < 0.6


def test_findings_earn_a_source_time_and_starve_no_other():
    groups, yields = [["rule"], ["hazard"]], Yields(["rule", "hazard"])
    for [origin] in groups:
        yields.charge(origin, 10.0, 0, False)
    assert yields.rewards(groups, {}).tolist() == [1, 1]
    least, most = yields.rewards(groups, {"hazard": 40})
    assert least == 0.5 and most > 1.5


def test_a_cap_scales_down_only_what_exceeds_it():
    times, among = np.array([6.0, 2.0, 2.0]), np.array([True, True, False])
    assert capped(times, among, 0.5).tolist() == [1.5, 0.5, 2.0]
    assert capped(times, among, 1.0).tolist() == times.tolist()


def test_an_operator_that_compiled_slowly_makes_its_graphs_dearer():
    costs = Costs(usual_seconds=0.5)
    costs.note(chain("neg(_)", "abs(_)"), 0.4)
    costs.note(chain("flip(_)"), 4.5)
    assert costs.slowness(chain("neg(_)", "relu(_)")) == 1
    assert costs.slowness(chain("neg(_)", "flip(_)")) == 5


def test_time_is_split_among_the_targets_asked_for():
    torch = known_library("torch")
    assert list(split_time([torch], [])) == list(torch.targets)
    assert sum(split_time([torch], []).values()) == pytest.approx(1)
    assert split_time([torch], ["torch.eager"]) == {"torch.eager": 1}
    assert 0.9 < split_time([torch], ["torch.inductor"])["torch.inductor"] < 1
