"""A source's graphs run as far as the cheapest stage that can show their kind of fault."""

import time
from dataclasses import replace
from importlib.metadata import EntryPoint

import pytest

from neuri.cli import status_view
from neuri.fuzz.settings import Strategy
from neuri.fuzz.sources.base import Candidate, Source
from neuri.fuzz.strategies import SEARCHES, Search, Weighted
from neuri.graph import Graph
from neuri.graph.packing import packed
from neuri.libraries.torch.stages import compile
from neuri.oracle import Judge
from neuri.stages.observation import Failure
from neuri.stages.target import Route
from neuri.store import Store
from tests import fake_library as fake
from tests.coverage.sample import needs_traps
from tests.fuzz.guided_fake import Backend, GuidedFake

pytestmark = needs_traps


class Tracing(fake.Compiler):
    """It reaches one site for each extent of the first axis."""

    def run(self, executor, job):
        with job.watching():
            executor.reach(500 + sum(job.case.sources[0].type.shape[:1]))
        return super().run(executor, job)


class Routed(GuidedFake):
    def own_targets(self):
        eager, target = super().own_targets()
        tuning = replace(target.tuning, early_variants=frozenset({"default"}))
        stages = Tracing("traced"), target.stages[1]
        return [eager, replace(target, stages=stages, variants=("default", "odd"), tuning=tuning)]

    def executor(self, cache):
        executor = super().executor(cache)
        executor.reach = Backend(self.file)._reach
        return executor


class Shallow(Source):
    """Only every fifth graph has a new first extent."""

    origins = ("hazard",)
    aims_at_faults = True
    stage = "traced"
    calls = ("relu(_)", "neg(_)")

    def candidates(self, random):
        for number in range(100):
            source = f"float32[{1 + number // 5}, {1 + number % 5}]"
            yield Candidate(fake.chain(*self.calls, source=source), "hazard", True)


class Insisting(Shallow):
    def candidates(self, random):
        return (each._replace(stage="") for each in super().candidates(random))


class Raising(Shallow):
    calls = ("transpose(_)", "transpose(_)")


class Slow(Tracing):
    def run(self, executor, job):
        try:
            with job.watching():
                while job.case.nodes[0].api == "fake.abs":
                    pass
        except TimeoutError as error:
            return Failure(f"TimeoutError: {error}")
        return super().run(executor, job)


class Impatient(Routed):
    def own_targets(self):
        eager, target = super().own_targets()
        tuning = replace(target.tuning, patience=0.5)
        return [eager, replace(target, stages=(Slow("traced"),), tuning=tuning)]


class OneSlow(Insisting):
    def candidates(self, random):
        for call in "relu(_)", "abs(_)", "neg(_)":
            yield Candidate(fake.chain(call), "hazard", True, stage="")


class TwoFaults(Insisting):
    """One graph, with a part that raises, one that is right, and one with wrong values."""

    def candidates(self, random):
        parts = ("transpose(_)", "transpose(_)"), ("relu(_)",), ("abs(_)", "neg(_)")
        whole = packed([fake.chain(*each).program() for each in parts]).program
        yield Candidate(Graph(whole), "hazard", True, stage="")


@pytest.fixture
def run(campaign, library, monkeypatch):
    def run(source, kind=Routed, **changes):
        monkeypatch.setitem(SEARCHES, Strategy.GUIDED, Search([Weighted(source, 0, 1)], True))
        return campaign(
            library=kind(library.file), targets=("fake.compiler",), **changes or {"runs": 100}
        )

    return run


def test_only_what_is_new_and_a_random_share_reach_the_last_stage(run, tmp_path):
    status, _ = run(Shallow)
    tally = status.targets["fake.compiler"].tally
    assert tally.runs == tally.compiled + tally.stopped_early == 100
    assert 15 < tally.kept < tally.compiled < 50 and tally.mean_nodes == 2
    with Store(tmp_path / "out") as store:
        shown = status_view.as_json(store.status(), False)
    assert (shown["stopped_early"], shown["compiled"]) == (tally.stopped_early, tally.compiled)


@pytest.mark.parametrize(("source", "kind"), [(Insisting, Routed), (Shallow, GuidedFake)])
def test_a_candidate_or_a_target_can_insist_on_the_last_stage(run, source, kind):
    tally = run(source, kind)[0].targets["fake.compiler"].tally
    assert (tally.compiled, tally.stopped_early) == (100, 0)


def test_a_fault_of_an_earlier_stage_becomes_a_finding_of_the_target(run):
    status, listener = run(Raising)
    [finding] = listener.findings
    assert (finding.target, finding.kind) == ("fake.compiler", "exception")
    assert status.tally.stopped_early and not status.tally.compiled


def test_a_route_decides_the_variant_if_that_suits(library, tmp_path):
    judge = Judge(Routed(library.file), tmp_path)
    graphs = [fake.chain("neg(_)", source=f"float32[{n}]") for n in range(1, 40)]

    def drawn(route):
        return {v for graph in graphs for v in judge.drawn_variants("fake.compiler", graph, route)}

    assert drawn(Route(variant="unknown")) == {"default", "odd"}
    assert (drawn(Route(variant="odd")), drawn(Route("traced"))) == ({"odd"}, {"default"})


def test_only_pytorchs_own_backends_stop_early():
    added = compile.added_target("torch.mine", EntryPoint("mine", "mine:compile", "neuri.targets"))
    targets = compile.INDUCTOR_TARGET, compile.AOT_EAGER_TARGET, added
    stops = [[each.may_stop_at(stage) for stage in ("dynamo", "aot_eager")] for each in targets]
    assert stops == [[True, True], [True, False], [False, False]]


def test_the_fault_of_one_independent_part_hides_no_other(run):
    _, listener = run(TwoFaults)
    assert sorted(each.kind for each in listener.findings) == ["exception", "wrong-value"]


def test_a_slow_compile_is_given_up_and_its_batch_goes_on(run):
    status, listener = run(OneSlow, Impatient, runs=None, seconds=60)
    tally = status.targets["fake.compiler"].tally
    assert (tally.valid, tally.unsupported, tally.faults) == (2, 1, 0)
    assert status.dismissed["too slow to compile"] == 1 and not listener.findings


class SlowBackend(Backend):
    def run(self, graph):
        end = time.thread_time() + 0.1 * ("fake.abs" in graph.apis)
        while time.thread_time() < end:
            pass
        return super().run(graph)


class SlowInEagerMode(Routed):
    def load(self):
        return SlowBackend(self.file)


def test_a_graph_that_is_slow_in_eager_mode_is_not_compiled(run):
    status, _ = run(OneSlow, SlowInEagerMode, runs=None, seconds=60)
    assert status.targets["fake.compiler"].tally.runs == 2


class Extended(GuidedFake):
    """`fake.added` has the faults of both stages, and the target that it builds on has one."""

    def own_targets(self):
        eager, target = super().own_targets()
        added = replace(target, name="fake.added", builds_on=target.name)
        return [eager, replace(target, stages=target.stages[:1]), added]


@pytest.mark.slow
def test_a_fault_of_the_target_that_a_backend_builds_on_is_deferred(campaign, library, monkeypatch):
    monkeypatch.setitem(SEARCHES, Strategy.GUIDED, Search([Weighted(TwoFaults, 0, 1)], True))
    extended = Extended(library.file)
    status, listener = campaign(library=extended, targets=("fake.added",))
    assert [(x.target, x.kind) for x in listener.findings] == [("fake.added", "wrong-value")]
    assert status.pending == status.deferred >= 1
    _, listener = campaign(library=extended, targets=("fake.added", "fake.compiler"))
    assert [(x.target, x.kind) for x in listener.findings] == [("fake.compiler", "exception")]
