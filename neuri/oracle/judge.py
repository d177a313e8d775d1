"""Gives a verdict on each case: by a vote, or by comparing a target with the reference."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from neuri._core import Rules
from neuri.errors import UserError
from neuri.graph import Graph, find_arrays_in
from neuri.graph.value_steps import without_value_steps
from neuri.libraries.common.executor import Around, Executor
from neuri.libraries.common.library import Library
from neuri.oracle.compare import largest_gap
from neuri.oracle.packs import Member, PackJudge, PackObserver
from neuri.oracle.peers import Coverage, Peer, Peers
from neuri.oracle.traits import apply_traits
from neuri.oracle.trial import Trial
from neuri.oracle.verdict import (
    Verdict,
    gravest,
    refusal_verdict,
)
from neuri.oracle.vote import Vote
from neuri.process import Death
from neuri.stages.observation import Failure, Observation, Run
from neuri.stages.stage import Job, LoadedCase, Pipeline
from neuri.stages.target import Route, Target

# The default variant is drawn this many times as often as another, since most users run it.
_PLAINEST_WEIGHT = 4
# A graph with more nodes gets no costly variant. Nor does one with a layer, which may be a network.
_SMALL_GRAPH = 3
# Another graph's results match the target's if they leave only this share of the difference.
_NEARER = 0.03
_KEPT_RUNS = 12
# The share of a batch's time limit that one voter's run gets, so that a hang is blamed on it.
_VOTER_SHARE = 1 / 16


@dataclass(frozen=True)
class ModelFile:
    path: Path  # Absolute.
    backward: bool
    working_folder: Path  # The file may load its weights by a relative path.
    call: int | None = None  # Of a script, just this call of what it compiles.


Case: TypeAlias = Graph | ModelFile


class _Entry(NamedTuple):
    position: int  # In its batch.
    case: Case
    trial: Trial


@dataclass(frozen=True)
class Reference:
    """A case that has had its reference run, and can now be judged in one variant at a time."""

    suitable: Callable[[Sequence[str]], list[str]]  # Those of the given variants that suit it.
    judge: Callable[[str], Verdict]


class Judge:
    """Imports a library, and judges cases on its targets. `neuri.oracle` shows how to use it."""

    def __init__(
        self,
        library: Library,
        cache: Path,
        rules: Rules | None = None,
        array_folders: Sequence[Path] = (),
        coverage: Coverage | None = None,
    ) -> None:
        for folder in array_folders:
            find_arrays_in(folder)
        self.executor: Executor = library.executor(cache)
        self._library = library
        self._rules = rules
        # The latest ones, by digest and pipeline. They spare `imitated` a compile.
        self._wrong_runs: dict[tuple[int, Pipeline], Run] = {}
        self.voters = Peers(library, cache, array_folders, coverage)
        self._peers = Peers(library, cache, array_folders)

    def warm_up(self, target: str, stage: str = "") -> None:
        """With a `stage`, it prepares only for runs that stop there."""
        whole = self._library.targets[target]
        last = whole.stages.index(whole.pipeline("", stage).stage)
        self.executor.warm_up(replace(whole, stages=whole.stages[: last + 1]))

    def close(self) -> None:
        self.voters.close()
        self._peers.close()

    def load(self, case: Case) -> LoadedCase:
        return _load(self.executor, case)

    def variants(self, target: str, case: Case) -> list[str]:
        return self._library.targets[target].suitable(self.load(case))

    def drawn_variants(self, target: str, graph: Graph, route: Route | None = None) -> list[str]:
        """The variants in which `judge` would run the graph."""
        pipelines = self._pipelines(self._library.targets[target], graph, self.load(graph), route)
        return [pipeline.variant for pipeline in pipelines]

    def judge(
        self,
        target: str,
        cases: Sequence[Case],
        around: Around | None = None,
        pipeline: Pipeline | None = None,
        quick: bool = True,
        packs: PackObserver | None = None,
        routes: Sequence[Route] = (),  # One for each case, if any.
    ) -> list[Verdict]:
        """A verdict for each case: in `pipeline`, or else in a variant that its digest picks.

        With `packs`, graphs share compiles as far as the target's tuning allows.
        """
        description = self._library.targets[target]
        around = around or (lambda _: nullcontext())
        if description.panels:
            verdicts = self._by_vote(description, cases, around, pipeline, quick, routes)
        else:
            verdicts = self._by_reference(
                description, cases, around, pipeline, quick, packs, routes
            )
        return [
            gravest([self._with_traits(verdict, case) for verdict in each])
            for case, each in zip(cases, verdicts, strict=True)
        ]

    def reference(self, target: str, case: Case) -> Reference | Verdict:
        """The first half of `judge`. It is a verdict already if eager mode refuses the case."""
        description, loaded = self._library.targets[target], self.load(case)
        expected = self.executor.eager(loaded)
        if isinstance(expected, Failure):
            return self._with_traits(refusal_verdict(expected), case)

        def judge(variant: str) -> Verdict:
            pipeline = description.pipeline(variant)
            trial = Trial(self.executor, description, pipeline, loaded, expected)
            [run] = self._run(description, [_Entry(0, case, trial)], lambda _: nullcontext(), True)
            return self._with_traits(trial.verdict(run), case)

        return Reference(partial(description.stages[-1].suitable, loaded), judge)

    def imitated(self, graph: Graph, pipeline: Pipeline, others: Sequence[Graph]) -> int | None:
        """The index of the first other graph whose eager results the target gives for `graph`."""
        expected, actual = self.executor.eager(self.load(graph)), self.wrong_run(graph, pipeline)
        if isinstance(expected, Failure) or isinstance(actual, Failure):
            return None
        limit = _NEARER * largest_gap(expected, actual)
        for number, other in enumerate(others):
            run = self.executor.eager(self.load(other))
            if isinstance(run, Observation) and largest_gap(run, actual) < limit:
                return number
        return None

    def wrong_run(self, graph: Graph, pipeline: Pipeline) -> Run:
        """The run that was last judged wrong, or a new one if that is no longer kept."""
        if run := self._wrong_runs.get((graph.digest, pipeline)):
            return run
        return self.executor.run([(self.load(graph), pipeline)], lambda _: nullcontext(), True)[0]

    def in_other_way(self, graph: Graph, eager: Target, variant: str) -> tuple[str, Run | Death]:
        """The name and the run of that side of a relation which is not the plain eager run."""
        pipeline, loaded = eager.pipeline(variant), self.load(graph)
        relation = pipeline.stage.relations[variant]
        first, second = relation.ways(graph.program())[:2]
        if environment := pipeline.stage.environments.get(variant):
            job, seconds = (graph, pipeline), eager.time_limit / 4
            return second.name, self._peers.ask(environment, _run_stage, job, seconds)
        way = second if first.is_plain else first
        return way.name, self.executor.eager(self.executor.in_way(loaded, relation, way))

    def _by_vote(
        self,
        target: Target,
        cases: Sequence[Case],
        around: Around,
        pipeline: Pipeline | None,
        quick: bool,
        routes: Sequence[Route],
    ) -> list[list[Verdict]]:
        verdicts: list[list[Verdict]] = [[] for _ in cases]
        seconds = target.time_limit * _VOTER_SHARE
        self.voters.reopen()
        for position, case in enumerate(cases):
            loaded = self.load(case)
            graph = case if isinstance(case, Graph) else self.executor.graph_of(loaded, Path.cwd())
            if isinstance(graph, str):
                raise UserError(f"{target.name} needs a model that a graph can express: {graph}")
            route = routes[position] if routes else None
            for _, variant in (
                [pipeline] if pipeline else self._pipelines(target, case, loaded, route)
            ):
                vote = Vote(self.voters, target.panels[variant], graph, quick, seconds)
                with around(position):
                    vote.cast()
                verdicts[position].append(replace(vote.verdict(), variant=variant))
                self.voters.take()  # Or the next case would be charged for this one's evidence.
        return verdicts

    def _by_reference(
        self,
        target: Target,
        cases: Sequence[Case],
        around: Around,
        pipeline: Pipeline | None,
        quick: bool,
        packs: PackObserver | None,
        routes: Sequence[Route],
    ) -> list[list[Verdict]]:
        verdicts: list[list[Verdict]] = [[] for _ in cases]
        entries: list[_Entry] = []
        for position, case in enumerate(cases):
            loaded = self.load(case)
            expected = self.executor.eager(loaded)
            if isinstance(expected, Failure):
                verdicts[position].append(refusal_verdict(expected))
                continue
            if pipeline and target.eager and not pipeline.stage.suitable(loaded, pipeline[1:]):
                continue  # Reduction may reach a graph for which the relation does not hold.
            route = routes[position] if routes else None
            pipelines = [pipeline] if pipeline else self._pipelines(target, case, loaded, route)
            trials = (Trial(self.executor, target, each, loaded, expected) for each in pipelines)
            entries += [_Entry(position, case, each) for each in trials]
        if packs and target.tuning.pack_nodes:
            members = [
                Member(position, case, trial, partial(around, position))
                for position, case, trial in entries
                if isinstance(case, Graph)
                and trial.pipeline.variant not in trial.pipeline.stage.environments
            ]
            settled = PackJudge(self.executor, packs, quick).verdicts(members)
            for position, verdict in settled.items():
                verdicts[position].append(verdict)
            entries = [each for each in entries if each.position not in settled]
        runs = self._run(target, entries, around, quick)
        for (position, case, trial), actual in zip(entries, runs, strict=True):
            verdicts[position].append(verdict := trial.verdict(actual))
            if verdict.fault and isinstance(actual, Observation) and isinstance(case, Graph):
                self._wrong_runs = dict(list(self._wrong_runs.items())[1 - _KEPT_RUNS :])
                self._wrong_runs[case.digest, trial.pipeline] = actual
        return verdicts

    def _with_traits(self, verdict: Verdict, case: Case) -> Verdict:
        if self._rules is None or not isinstance(case, Graph):
            return verdict
        return apply_traits(verdict, case, self._rules, self._library.audited_traits)

    def _pipelines(
        self, target: Target, case: Case, loaded: LoadedCase, route: Route | None = None
    ) -> list[Pipeline]:
        variants, (stage, wanted) = target.suitable(loaded), route or Route()
        if wanted in variants:
            variants = [wanted]
        elif variants and isinstance(case, Graph) and not target.eager:
            if stage:
                variants = [each for each in variants if each in target.tuning.early_variants]
            elif len(case) > _SMALL_GRAPH or any(node.layer for node in case.program().nodes):
                variants = [each for each in variants if each not in target.tuning.costly]
            often = [
                each for each in variants if each == variants[0] or each in target.tuning.preferred
            ]
            variants = often * (_PLAINEST_WEIGHT - 1) + variants
            variants = [variants[without_value_steps(case).digest % len(variants)]]
        return [target.pipeline(variant, stage) for variant in variants]

    def _run(
        self, target: Target, entries: Sequence[_Entry], around: Around, quick: bool
    ) -> list[Run | Death]:
        runs: dict[int, Run | Death] = {}
        for number, (_, case, trial) in enumerate(entries):
            stage, variant = trial.pipeline
            if variant in stage.environments:
                # Less than the whole batch has, so that a hang is put down to the peer.
                environment, seconds = stage.environments[variant], target.time_limit / 4
                job = case, trial.pipeline
                runs[number] = self._peers.ask(environment, _run_stage, job, seconds)
        rest = [number for number in range(len(entries)) if number not in runs]
        jobs = [(entries[number].trial.loaded, entries[number].trial.pipeline) for number in rest]
        results = self.executor.run(jobs, lambda job: around(entries[rest[job]].position), quick)
        runs.update(zip(rest, results, strict=True))
        return [runs[number] for number in range(len(entries))]


def _load(executor: Executor, case: Case) -> LoadedCase:
    if isinstance(case, ModelFile):
        os.chdir(case.working_folder)
        if case.call is not None:
            return executor.call_of_script(case.path, case.backward, case.call)
        return executor.read_model(case.path, case.backward)
    return executor.load(case)


def _run_stage(peer: Peer, job: tuple[Case, Pipeline]) -> Run:
    case, (stage, variant) = job
    return stage.run(peer.executor, Job(_load(peer.executor, case), variant))
