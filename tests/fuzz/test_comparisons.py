"""Each kept graph gets each relation once, and the status says how many sites that covers."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import pytest

from neuri.cli.status_view import as_json
from neuri.fuzz import coordinator, session
from neuri.fuzz.heuristics.relations import RelationYields
from neuri.fuzz.uncompared import Uncompared
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.oracle import Kind, Verdict
from neuri.store import Entry, Store
from neuri.store.changes import Compared
from tests import fake_library as fake
from tests.coverage.sample import needs_traps
from tests.fuzz.guided_fake import GuidedFake

RELATIONS = ("first", "second", "deadly")


class Logged(fake.Eager):
    """No relation suits `floor`, and one dies of `flip`."""

    def suitable(self, case, variants):
        return [] if "fake.floor" in Graph(case).apis else list(variants)

    def run(self, executor, job):
        graph = Graph(job.case)
        with self.log.open("a") as file:
            file.write(f"{graph.digest} {job.variant}\n")
        if job.variant == "deadly" and graph.apis == ["fake.flip"]:
            os.abort()
        return executor.eager(job.case)


@dataclass
class WithRelations(GuidedFake):
    log: Path | None = None

    def own_targets(self):
        stage = Logged("eager")
        stage.log = self.log
        return [replace(super().own_targets()[0], stages=(stage,), variants=RELATIONS)]


@pytest.mark.slow
@needs_traps
def test_each_kept_graph_gets_each_relation_once_across_deaths_and_resumes(
    campaign, library, tmp_path, monkeypatch
):
    monkeypatch.setattr("neuri.fuzz.suspects.Suspects.investigate_next", lambda *_: 0)
    library = WithRelations(library.file, log=tmp_path / "log")
    before, _ = campaign(library=library, seed=1, runs=300)
    assert (before.compared_sites, before.uncompared) == (0, before.corpus)
    with Store(tmp_path / "out") as store:
        kept = list(store.entries.of("fake.eager", pytest.fail))

    monkeypatch.setattr(coordinator, "_START_UP_SECONDS", 0)
    monkeypatch.setattr(coordinator, "_HEAD_START_SECONDS", 0)
    monkeypatch.setattr(session, "SELF_CHECKS", 0.9999)
    monkeypatch.setattr(coordinator, "_SLICE_SECONDS", 1e-6)
    part, _ = campaign(library=library, seed=2, runs=20)
    assert 0 < part.compared_sites < before.sites / 1.5 and part.uncompared
    whole, _ = campaign(library=library, seed=3, runs=400)

    tried = Counter(library.log.read_text().splitlines())
    suited = [each for each in kept if "fake.floor" not in each.entry.graph.apis]
    assert any(each.entry.graph.apis == ["fake.flip"] for each in suited)
    counts = {tried[f"{each.entry.graph.digest} {name}"] for each in suited for name in RELATIONS}
    assert counts == {1}
    with Store(tmp_path / "out") as store:
        done = {each.digest for each in store.entries.compared("fake.eager") if each.compared}
        sites = store.entries.sites("fake.eager")
        variants = {each.verdict["variant"] for each in store.suspects.pending(pytest.fail)}
    assert done & {each.entry.graph.digest for each in kept} == {
        each.entry.graph.digest for each in suited
    }
    assert whole.compared_sites == sum(len(sites[digest]) for digest in done) < whole.sites
    assert as_json(whole, False)["compared_share"] == whole.compared_sites / whole.sites
    assert "deadly" in variants and not whole.tally.bugs


def test_graphs_with_more_sites_go_first_and_a_compared_one_makes_way():
    graphs = [fake.chain(f"pad(_, {amount})") for amount in range(4)]
    queue = Uncompared()
    for graph, sites, cost in zip(graphs, (5, 90, 20, 100), (0, 0, 0, 1), strict=True):
        queue.add(Entry("fake.eager", graph, "seed", cost), sites)
    [first] = taken = queue.take(1)
    assert first.candidate.graph == graphs[1]
    queue.note(Compared("fake.eager", graphs[1].digest, ("first",), True, False))
    queue.give_back(taken)
    rest = queue.take(9)
    assert [graphs.index(each.candidate.graph) for each in rest] == [2, 0, 1, 3]
    assert rest[2].tried == ("first",) and not queue.take(9) and len(queue) == 4


def test_a_relation_that_repeats_one_fault_gets_less_time_and_never_none():
    yields, random = RelationYields(["repeats", "finds"]), Random(0)
    for number in range(1000):
        yields.charge("repeats", 0.01)
        yields.charge("finds", 0.01)
        yields.credit("repeats", fake.chain("neg(_)", f"op{number}(_)"))
        if number % 10 == 0:
            yields.credit("finds", fake.chain(f"op{number}(_)"))
    drawn = Counter(name for _ in range(1000) for name in yields.draw(["repeats", "finds"], random))
    assert drawn["finds"] == 1000 and 50 < drawn["repeats"] < 200


def test_a_relation_that_is_mostly_refused_is_seldom_tried_first():
    yields, random = RelationYields(["refused", "runs"]), Random(0)
    for number in range(100):
        yields.charge("refused", 0.001, compared=number < 2)
        yields.charge("runs", 0.003)
    firsts = Counter(yields.ranked(["refused", "runs"], random)[0] for _ in range(1000))
    assert 0 < firsts["refused"] < 200


def test_only_a_verdict_on_values_counts_as_compared():
    assert Verdict(Outcome.VALID).compared and Verdict(Outcome.FAULT, Kind.VALUE).compared
    others = [
        Verdict(Outcome.VALID, Kind.VALUE, dismissed="random"),
        Verdict(Outcome.VALID, blank=True),
        Verdict(Outcome.FAULT, Kind.EXCEPTION),
        Verdict(Outcome.UNSUPPORTED),
    ]
    assert not any(each.compared for each in others)
