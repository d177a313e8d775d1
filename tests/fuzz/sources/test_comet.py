"""COMET's search, and the counts that a campaign keeps."""

import os
from collections import Counter
from random import Random

import pytest

from neuri._core import MUTATORS
from neuri.fuzz.diversity import furthest
from neuri.fuzz.sources.base import Candidate, Parent
from neuri.fuzz.sources.comet import POOL_SIZE, CometSearch, SeedPool, gives_nan
from neuri.graph import Graph
from tests.fake_library import FakeBackend, FakeLibrary, chain, rules
from tests.fuzz.sources.contexts import context_of

NAN = Graph.parse("neuri-graph 1 fake\ninput x: float32[2] = full(nan)\ny = fake.neg(x)")


def comet():
    return CometSearch(context_of(FakeLibrary(), rules(), FakeBackend()))


def contents(pool):
    random = Random(0)
    drawn = {pool.draw(random) for _ in range(2000)}
    assert all(each.lineage in ("rule > dtype", "dtype") for each in drawn if each)
    return {each and each.graph for each in drawn}


def test_the_pool_fills_up_and_then_evicts():
    pool = SeedPool()
    assert contents(pool) == {None}
    pool.seeds.append(Parent(seed := chain("neg(_)"), "rule > dtype"))
    mutants = [chain(f"pad(_, {amount})") for amount in range(400)]
    for mutant in mutants[: POOL_SIZE - 1]:
        pool.add(mutant, "rule > dtype")
    assert contents(pool) == {seed, *mutants[: POOL_SIZE - 1]}
    for mutant in mutants[POOL_SIZE - 1 :]:
        pool.add(mutant, "rule > dtype")
    assert len(contents(pool)) == POOL_SIZE and seed not in contents(pool)


def test_the_pool_outlasts_a_worker():
    pool = SeedPool()
    if (worker := os.fork()) == 0:
        pool.add(chain("abs(_)"), "rule > dtype")
        os._exit(0)
    os.waitpid(worker, 0)
    assert contents(pool) == {chain("abs(_)")}


def test_only_rewarded_mutants_without_nan_join_the_pool():
    search = comet()
    search.note_result(Candidate(chain("neg(_)"), "dtype", True), diverse=False, new_sites=0)
    search.note_result(Candidate(chain("abs(_)"), "dtype", True), diverse=True, new_sites=0)
    search.note_result(Candidate(NAN, "dtype", True), diverse=True, new_sites=1)
    assert contents(search.pool) == {chain("abs(_)")} and gives_nan(FakeBackend(), NAN)


def test_mutators_are_drawn_geometrically_by_the_rank_of_their_scores():
    search, random = comet(), Random(0)
    for mutator in range(8):
        for _ in range(mutator):
            search.note_result(Candidate(NAN, MUTATORS[mutator], True), diverse=False, new_sites=0)
    counts = Counter(search.next_mutator(random) for _ in range(30_000))
    expected = [0.4 * 0.6**rank / (1 - 0.6**8) for rank in range(8)]
    assert [counts[each] / 30_000 for each in range(8)] == pytest.approx(expected, abs=0.02)


def test_counts_of_another_space_replace_the_earlier_ones():
    def counts(covered, possible):
        return {"inputs": {"covered": covered, "possible": possible}}

    assert furthest(counts(5, 9), counts(3, 9)) == furthest(counts(5, 9), {}) == counts(5, 9)
    assert furthest(counts(5, 9), counts(3, 4)) == counts(3, 4)
