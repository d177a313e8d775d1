"""Measures what a call does beside returning its results."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import Case, Query
from neuri.infer.worker import Answer
from neuri.libraries.common.tracing import OPAQUE, Trait


@dataclass
class Survey:
    plain: Answer
    traits: set[Trait]
    grad: bool = False


def survey(executor: QueryExecutor, cases: Sequence[Case]) -> list[Survey]:
    """Runs each call as it is, then on non-contiguous inputs, then with gradients."""
    watched = [(form, query._replace(watch=True, thorough=True)) for form, query in cases]
    surveys = [Survey(seen, set(seen.traits)) for seen in executor.run(watched)]
    valid = [(case, s) for case, s in zip(cases, surveys, strict=True) if s.plain.passed]

    def strided(query: Query, tensors: tuple[int, ...]) -> Query:
        return query._replace(strided=tensors)

    def tracked(query: Query, tensors: tuple[int, ...]) -> Query:
        return query._replace(gradients=tensors)

    every = [(case, s, tuple(range(len(case[0].ranks)))) for case, s in valid]
    _blame(executor, every, strided, "contiguous")
    floating = [(case, s, case[0].floating(case[1].row)) for case, s in valid]
    _blame(executor, floating, tracked, "fixed")
    return surveys


def _blame(
    executor: QueryExecutor,
    trials: list[tuple[Case, Survey, tuple[int, ...]]],
    vary: Callable[[Query, tuple[int, ...]], Query],
    trait: str,
) -> None:
    """Varies the tensors together, and gives the trait to each that the call cannot bear varied."""

    def failing(
        group: Iterable[tuple[Case, Survey, tuple[int, ...]]], whole: bool
    ) -> list[tuple[Case, Survey, tuple[int, ...]]]:
        batch = [trial for trial in group if trial[2]]
        seen = executor.run([(form, vary(query, tensors)) for (form, query), _, tensors in batch])
        failed = []
        for trial, answer in zip(batch, seen, strict=True):
            if answer.outputs != trial[1].plain.outputs:
                failed.append(trial)
            elif whole:
                trial[1].grad |= answer.differentiated
        return failed

    failed = failing(trials, whole=True)
    singles = ((case, s, (tensor,)) for case, s, tensors in failed for tensor in tensors)
    for _, found, (tensor,) in failing(singles, whole=False):
        found.traits.add((trait, tensor))
    rest = (
        (case, s, tuple(tensor for tensor in tensors if (trait, tensor) not in s.traits))
        for case, s, tensors in failed
    )
    for _, found, tensors in failing(rest, whole=True):
        found.traits.update((trait, tensor) for tensor in tensors)


def trait_texts(traits: Iterable[Trait], tensors: Sequence[str]) -> tuple[str, ...]:
    stated = set(traits) - {OPAQUE}
    return tuple(sorted(name if i is None else f"{name}({tensors[i]})" for name, i in stated))
