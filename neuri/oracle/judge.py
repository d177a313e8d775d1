"""Gives a verdict on each case: by a vote, or by comparing a target with the reference."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from neuri._core import Rules
from neuri.errors import UserError
from neuri.graph import Graph, find_arrays_in
from neuri.graph.outcome import Outcome
from neuri.libraries.common.executor import Around, Executor
from neuri.libraries.common.library import Library
from neuri.oracle.compare import describe, differences, largest_gap
from neuri.oracle.deaths import death_verdict, killed_verdict, tells_of_kill
from neuri.oracle.evidence import Evidence
from neuri.oracle.excuses import Comparison, explain, explain_by_relation
from neuri.oracle.failures import explain_failure
from neuri.oracle.forms import form_of
from neuri.oracle.peers import Coverage, Peer, Peers
from neuri.oracle.third_opinion import opinion
from neuri.oracle.traits import apply_traits
from neuri.oracle.verdict import UNEXAMINED, Kind, Verdict, exception_verdict, excused
from neuri.oracle.vote import Vote
from neuri.process import Death
from neuri.stages.observation import Failure, Observation, Run
from neuri.stages.relation import Relation, Sides, Way
from neuri.stages.stage import PRECISION, Job, LoadedCase, Pipeline
from neuri.stages.target import Target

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


Case: TypeAlias = Graph | ModelFile


@dataclass(frozen=True)
class _Trial:
    position: int
    case: Case
    loaded: LoadedCase
    pipeline: Pipeline
    reference: LoadedCase  # `loaded` itself, unless the variant is a relation.
    expected: Observation

    @property
    def relation(self) -> Relation | None:
        return self.pipeline.stage.relations.get(self.pipeline.variant)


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

    def warm_up(self, target: str) -> None:
        self.executor.warm_up(self._library.targets[target])

    def close(self) -> None:
        self.voters.close()
        self._peers.close()

    def load(self, case: Case) -> LoadedCase:
        return _load(self.executor, case)

    def variants(self, target: str, case: Case) -> list[str]:
        return self._library.targets[target].suitable(self.load(case))

    def drawn_variants(self, target: str, graph: Graph) -> list[str]:
        """The variants in which `judge` would run the graph."""
        pipelines = self._pipelines(self._library.targets[target], graph, self.load(graph))
        return [pipeline.variant for pipeline in pipelines]

    def judge(
        self,
        target: str,
        cases: Sequence[Case],
        around: Around | None = None,
        pipeline: Pipeline | None = None,
        quick: bool = True,
    ) -> list[Verdict]:
        """A verdict for each case: in `pipeline`, or else in a variant that its digest picks."""
        description = self._library.targets[target]
        around = around or (lambda _: nullcontext())
        decide = self._by_vote if description.panels else self._by_reference
        verdicts = decide(description, cases, around, pipeline, quick)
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
            trial = _Trial(0, case, loaded, description.pipeline(variant), loaded, expected)
            [run] = self._run(description, [trial], lambda _: nullcontext(), True)
            return self._with_traits(self._against_reference(description, trial, run), case)

        return Reference(partial(description.stages[-1].suitable, loaded), judge)

    def imitated(self, graph: Graph, pipeline: Pipeline, others: Sequence[Graph]) -> int | None:
        """The index of the first other graph whose eager results the target gives for `graph`."""
        loaded = self.load(graph)
        expected = self.executor.eager(loaded)
        actual: Run | None = self._wrong_runs.get((graph.digest, pipeline))
        if actual is None:
            [actual] = self.executor.run([(loaded, pipeline)], lambda _: nullcontext(), True)
        if isinstance(expected, Failure) or isinstance(actual, Failure):
            return None
        limit = _NEARER * largest_gap(expected, actual)
        for number, other in enumerate(others):
            run = self.executor.eager(self.load(other))
            if isinstance(run, Observation) and largest_gap(run, actual) < limit:
                return number
        return None

    def _by_vote(
        self,
        target: Target,
        cases: Sequence[Case],
        around: Around,
        pipeline: Pipeline | None,
        quick: bool,
    ) -> list[list[Verdict]]:
        verdicts: list[list[Verdict]] = [[] for _ in cases]
        seconds = target.time_limit * _VOTER_SHARE
        self.voters.reopen()
        for position, case in enumerate(cases):
            loaded = self.load(case)
            graph = case if isinstance(case, Graph) else self.executor.graph_of(loaded, Path.cwd())
            if isinstance(graph, str):
                raise UserError(f"{target.name} needs a model that a graph can express: {graph}")
            for _, variant in [pipeline] if pipeline else self._pipelines(target, case, loaded):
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
    ) -> list[list[Verdict]]:
        verdicts: list[list[Verdict]] = [[] for _ in cases]
        trials: list[_Trial] = []
        for position, case in enumerate(cases):
            loaded = self.load(case)
            expected = self.executor.eager(loaded)
            if isinstance(expected, Failure):
                verdicts[position].append(refusal_verdict(expected))
                continue
            if pipeline and target.eager and not pipeline.stage.suitable(loaded, pipeline[1:]):
                continue  # Reduction may reach a graph for which the relation does not hold.
            pipelines = [pipeline] if pipeline else self._pipelines(target, case, loaded)
            trials += [_Trial(position, case, loaded, each, loaded, expected) for each in pipelines]
        for trial, actual in zip(trials, self._run(target, trials, around, quick), strict=True):
            verdict = self._against_reference(target, trial, actual)
            verdicts[trial.position].append(verdict)
            if verdict.fault and isinstance(actual, Observation) and isinstance(trial.case, Graph):
                self._wrong_runs = dict(list(self._wrong_runs.items())[1 - _KEPT_RUNS :])
                self._wrong_runs[trial.case.digest, trial.pipeline] = actual
        return verdicts

    def _against_reference(self, target: Target, trial: _Trial, actual: Run | Death) -> Verdict:
        """A relation's own reference runs last, since most ways that raise need none."""
        relation, variant = trial.relation, trial.pipeline.variant
        if relation is None or not (isinstance(actual, Observation) or relation.must_run):
            return self._verdict(target, trial, actual)
        first = relation.ways(trial.loaded.program)[0]
        reference = self.executor.in_way(trial.loaded, relation, first)
        run = trial.expected if reference is trial.loaded else self.executor.eager(reference)
        if isinstance(run, Observation):
            if relation.one_call:
                run = replace(run, values={at: v for at, v in run.values.items() if not at.call})
            return self._verdict(target, replace(trial, reference=reference, expected=run), actual)
        if run.internal:
            return replace(exception_verdict(run), variant=variant)
        return Verdict(Outcome.UNSUPPORTED, message=run.message, variant=variant)

    def _sides(self, trial: _Trial, relation: Relation, actual: Observation) -> Sides:
        load = partial(self.executor.in_way, trial.loaded, relation)

        ways: list[Way] = []
        runs: list[Run] = []

        def run(way: Way) -> Run:
            if way not in ways:  # Each result that differs may ask for the same run.
                runs.append(self.executor.eager(load(way)))
                ways.append(way)
            return runs[ways.index(way)]

        return Sides(relation.ways(trial.loaded.program), trial.expected, actual, run, load, [], [])

    def _with_traits(self, verdict: Verdict, case: Case) -> Verdict:
        if self._rules is None or not isinstance(case, Graph):
            return verdict
        return apply_traits(verdict, case, self._rules, self._library.audited_traits)

    def _pipelines(self, target: Target, case: Case, loaded: LoadedCase) -> list[Pipeline]:
        variants = target.suitable(loaded)
        if variants and isinstance(case, Graph) and not target.eager:
            if len(case) > _SMALL_GRAPH or any(node.layer for node in case.program().nodes):
                variants = [each for each in variants if each not in target.tuning.costly]
            often = [
                each for each in variants if each == variants[0] or each in target.tuning.preferred
            ]
            variants = often * (_PLAINEST_WEIGHT - 1) + variants
            variants = [variants[case.digest % len(variants)]]
        return [target.pipeline(variant) for variant in variants]

    def _run(
        self, target: Target, trials: Sequence[_Trial], around: Around, quick: bool
    ) -> list[Run | Death]:
        runs: dict[int, Run | Death] = {}
        for number, trial in enumerate(trials):
            if trial.pipeline.variant in trial.pipeline.stage.environments:
                runs[number] = self._run_in_peer(target, trial)
        rest = [number for number in range(len(trials)) if number not in runs]
        jobs = [(trials[number].loaded, trials[number].pipeline) for number in rest]
        results = self.executor.run(jobs, lambda job: around(trials[rest[job]].position), quick)
        runs.update(zip(rest, results, strict=True))
        return [runs[number] for number in range(len(trials))]

    def _run_in_peer(self, target: Target, trial: _Trial) -> Run | Death:
        environment = trial.pipeline.stage.environments[trial.pipeline.variant]
        # Less than the whole batch has, so that a hang is put down to the peer.
        job = trial.case, trial.pipeline
        return self._peers.ask(environment, _run_stage, job, target.time_limit / 4)

    def _verdict(self, target: Target, trial: _Trial, actual: Run | Death) -> Verdict:
        executor, loaded, variant = self.executor, trial.reference, trial.pipeline.variant
        relation = trial.relation
        if isinstance(actual, Death):
            return death_verdict(actual, variant)
        evidence = Evidence(
            lambda: executor.audit(loaded),
            lambda: executor.precise(loaded),
            lambda: executor.noisy(loaded),
            lambda guide: executor.replay(loaded, guide),
            lambda: executor.eager(loaded),
        )
        if isinstance(actual, Failure):
            if target.eager and not actual.internal and not (relation and relation.must_run):
                # A variant rewrites the calls, and the library may refuse the new ones.
                actual = replace(actual, unsupported=True)
            return replace(_failure_verdict(actual, evidence), variant=variant)
        related = (relation, self._sides(trial, relation, actual)) if relation else None
        verdict = _result_verdict(trial.expected, actual, evidence, target.eager, variant, related)
        return replace(
            verdict,
            variant=variant,
            fell_back=actual.fell_back,
            blank=trial.expected.blank or actual.blank,
            skipped=frozenset(trial.expected.skipped),
        )


def _load(executor: Executor, case: Case) -> LoadedCase:
    if isinstance(case, ModelFile):
        os.chdir(case.working_folder)
        return executor.read_model(case.path, case.backward)
    return executor.load(case)


def _run_stage(peer: Peer, job: tuple[Case, Pipeline]) -> Run:
    case, (stage, variant) = job
    return stage.run(peer.executor, Job(_load(peer.executor, case), variant))


def gravest(verdicts: Sequence[Verdict]) -> Verdict:
    """A fault, else an unexamined difference, else a dismissal or a pass, else any."""
    return max(
        verdicts,
        key=lambda v: (
            v.fault,
            v.unexamined,
            v.tested,
            bool(v.dismissed),
            v.outcome is Outcome.VALID,
        ),
        default=Verdict(Outcome.UNSUPPORTED, message="no variant of the target applies"),
    )


def refusal_verdict(failure: Failure) -> Verdict:
    """The verdict on a plain eager run that raised."""
    if failure.internal:
        return Verdict(Outcome.FAULT, Kind.ASSERTION, failure.message, origin=failure.origin)
    return Verdict(Outcome.INVALID, message=failure.message)


def _failure_verdict(failure: Failure, evidence: Evidence) -> Verdict:
    if tells_of_kill(failure.message):
        return killed_verdict()
    if failure.unsupported:
        return Verdict(Outcome.UNSUPPORTED, message=failure.message)
    verdict, reason = exception_verdict(failure), explain_failure(failure, evidence)
    return excused(verdict, reason) if reason else verdict


def _result_verdict(
    expected: Observation,
    actual: Observation,
    evidence: Evidence,
    eager: bool,
    variant: str,
    related: tuple[Relation, Sides] | None,
) -> Verdict:
    against_precise = variant == PRECISION
    unrelated = Sides((), expected, actual, lambda _: expected, lambda _: None, [], [])
    relation, sides = related or (Relation(), unrelated)
    excuses = partial(relation.excuses, sides)
    verdict = Verdict(Outcome.VALID)
    for difference in differences(expected, actual, relation.same_dtypes and not against_precise):
        if eager and difference.kind is Kind.ALIASING:
            continue  # Whether an operator copies may depend on strides and dtypes.
        case = Comparison(difference, expected, actual, evidence, against_precise, excuses)
        result = explain(case) if relation.shares_excuses else explain_by_relation(case)
        subject = relation.subject(difference.place)
        if not isinstance(result, str):
            message = describe(result, expected, actual, sides.ways, subject)
            if related:
                third = opinion(result, sides, lambda: evidence.precise, relation.trusts_float64)
                message = " ".join([f"{message}.\n{third}", *sides.remarks])
            verdict = Verdict(Outcome.FAULT, result.kind, message, place=result.place)
            verdict = replace(verdict, culprit=next(reversed(sides.culprits), ""))
            return replace(verdict, other=result.other, form=form_of(result, expected, actual))
        if not verdict.unexamined and (result == UNEXAMINED or not verdict.dismissed):
            message = describe(difference, expected, actual, sides.ways, subject)
            verdict = excused(Verdict(Outcome.VALID, difference.kind, message), result)
    return verdict
