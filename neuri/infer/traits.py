"""Measures what a call does beside returning its results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import Case
from neuri.infer.worker import Answer
from neuri.libraries.common.tracing import OPAQUE, Trait


@dataclass
class Survey:
    plain: Answer
    traits: set[Trait]
    grad: bool = False


# A call, its survey, and the tensors to vary.
_Variation: TypeAlias = tuple[Case, Survey, tuple[int, ...]]


def survey(executor: QueryExecutor, cases: Sequence[Case]) -> list[Survey]:
    """Runs each call as it is, then on non-contiguous inputs, then with gradients."""
    watched = [(form, query._replace(watch=True, thorough=True)) for form, query in cases]
    surveys = [Survey(seen, set(seen.traits)) for seen in executor.run(watched)]
    valid = [(case, s) for case, s in zip(cases, surveys, strict=True) if s.plain.passed]
    every = [(case, s, tuple(range(len(case[0].ranks)))) for case, s in valid]
    _blame(executor, every, "strided", "contiguous")
    floating = [(case, s, case[0].floating(case[1].row)) for case, s in valid]
    _blame(executor, floating, "gradients", "fixed")
    return surveys


def _blame(executor: QueryExecutor, trials: list[_Variation], field: str, trait: str) -> None:
    """Gives the trait to each tensor that changes the answer when the query's `field` lists it."""

    def vary(query: Any, tensors: tuple[int, ...]) -> Any:
        return query._replace(**{field: tensors})

    def failing(group: Iterable[_Variation], whole: bool) -> list[_Variation]:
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
