"""Compares one run of a target with its reference, and looks for excuses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

from neuri.graph.outcome import Outcome
from neuri.libraries.common.executor import Executor
from neuri.oracle.compare import describe, differences, worst_element
from neuri.oracle.deaths import death_verdict, killed_verdict, tells_of_kill
from neuri.oracle.evidence import Evidence
from neuri.oracle.excuses import Comparison, explain, explain_by_relation
from neuri.oracle.failures import explain_failure
from neuri.oracle.forms import form_of
from neuri.oracle.per_call import evidence_of, evidence_of_call
from neuri.oracle.third_opinion import opinion
from neuri.oracle.verdict import UNEXAMINED, Kind, Verdict, exception_verdict, excused
from neuri.process import Death
from neuri.stages.observation import Failure, Observation, Run
from neuri.stages.relation import Relation, Sides, Way
from neuri.stages.stage import PRECISION, LoadedCase, Pipeline
from neuri.stages.target import Target


@dataclass(frozen=True)
class Trial:
    """A case that has had its plain eager run, and a pipeline to test it on."""

    executor: Executor
    target: Target
    pipeline: Pipeline
    loaded: LoadedCase
    expected: Observation  # Of the plain eager run.

    @property
    def relation(self) -> Relation | None:
        return self.pipeline.stage.relations.get(self.pipeline.variant)

    def verdict(self, actual: Run | Death) -> Verdict:
        """A relation's own reference runs last, since most ways that raise need none."""
        relation, variant = self.relation, self.pipeline.variant
        if relation is None or not (isinstance(actual, Observation) or relation.must_run):
            return self._against(self.loaded, self.expected, actual)
        first = relation.ways(self.loaded.program)[0]
        reference = self.executor.in_way(self.loaded, relation, first)
        run = self.expected if reference is self.loaded else self.executor.eager(reference)
        if isinstance(run, Observation):
            if relation.one_call:
                run = replace(run, values={at: v for at, v in run.values.items() if not at.call})
            return self._against(reference, run, actual)
        if run.internal:
            return replace(exception_verdict(run), variant=variant)
        return Verdict(Outcome.UNSUPPORTED, message=run.message, variant=variant)

    def _sides(self, relation: Relation, expected: Observation, actual: Observation) -> Sides:
        load = partial(self.executor.in_way, self.loaded, relation)

        ways: list[Way] = []
        runs: list[Run] = []

        def run(way: Way) -> Run:
            if way not in ways:  # Each result that differs may ask for the same run.
                runs.append(self.executor.eager(load(way)))
                ways.append(way)
            return runs[ways.index(way)]

        return Sides(relation.ways(self.loaded.program), expected, actual, run, load, [], [])

    def _against(self, loaded: LoadedCase, expected: Observation, actual: Run | Death) -> Verdict:
        executor, target, variant = self.executor, self.target, self.pipeline.variant
        relation = self.relation
        if isinstance(actual, Death):
            return death_verdict(actual, variant)
        whole = evidence_of(executor, loaded)
        by_call = relation is None and executor.calls_differ(loaded)
        evidence = cache(
            partial(evidence_of_call, executor, loaded, expected) if by_call else lambda _: whole
        )
        if isinstance(actual, Failure):
            if target.eager and not actual.internal and not (relation and relation.must_run):
                # A variant rewrites the calls, and the library may refuse the new ones.
                actual = replace(actual, unsupported=True)
            return replace(_failure_verdict(actual, evidence(actual.call)), variant=variant)
        related = (relation, self._sides(relation, expected, actual)) if relation else None
        verdict = _result_verdict(expected, actual, evidence, target.eager, variant, related)
        return replace(
            verdict,
            variant=variant,
            fell_back=actual.fell_back,
            blank=expected.blank or actual.blank,
            skipped=frozenset(expected.skipped),
        )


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
    evidence_for: Callable[[int], Evidence],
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
        evidence = evidence_for(difference.place.call)
        case = Comparison(difference, expected, actual, evidence, against_precise, excuses)
        result = explain(case) if relation.shares_excuses else explain_by_relation(case)
        subject = relation.subject(difference.place)
        if not isinstance(result, str):
            message = describe(result, expected, actual, sides.ways, subject)
            if related:
                third = opinion(
                    result, sides, partial(getattr, evidence, "precise"), relation.trusts_float64
                )
                message = " ".join([f"{message}.\n{third}", *sides.remarks])
            verdict = Verdict(Outcome.FAULT, result.kind, message, place=result.place)
            element = worst_element(result, expected, actual)
            verdict = replace(verdict, culprit=next(reversed(sides.culprits), ""), element=element)
            return replace(verdict, other=result.other, form=form_of(result, expected, actual))
        if not verdict.unexamined and (result == UNEXAMINED or not verdict.dismissed):
            message = describe(difference, expected, actual, sides.ways, subject)
            verdict = excused(Verdict(Outcome.VALID, difference.kind, message), result)
    return verdict
