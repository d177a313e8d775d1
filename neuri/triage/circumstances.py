"""What is unusual about how a model is called: shared inputs, scalars, and changes between calls.

Only a graph of format 2 has any of these, so they can enter signatures without changing old ones.
"""

from collections import Counter
from collections.abc import Collection

from neuri.graph.program import SCALAR, Call, Program

SHARED_STORAGE, SAME_TENSOR = "inputs that share storage", "one tensor as two inputs"

_SCALARS = {"bool": "a bool input", "int64": "an int input", "float64": "a float input"}
_CHANGES = {
    "value": "a changed value",
    "dtype": "a changed dtype",
    "shape": "a changed shape",
    "strides": "changed strides",
    "offset": "a changed offset",
    "grad": "a changed requires_grad",
    "storage": "changed sharing",
    "tensor": "changed sharing",
}
_STEPS = {
    "training": "train() or eval()",
    "grad_mode": "a grad mode",
    "autocast": "autocast",
    "hook": "a hook between calls",
    "before": "changed state",
    "write": "a write to an output",
    "feed": "an output fed back",
}
_ALL = {SHARED_STORAGE, SAME_TENSOR, *_SCALARS.values(), *_CHANGES.values(), *_STEPS.values()}


def is_circumstance(feature: str) -> bool:
    return feature in _ALL


def circumstances(program: Program) -> frozenset[str]:
    sources, found = program.sources, set[str]()
    if _is_repeated([each.tensor for each in sources]):
        found.add(SAME_TENSOR)
    if _is_repeated([each.storage for each in sources]):
        found.add(SHARED_STORAGE)
    found.update(_SCALARS[each.type.dtype] for each in sources if each.layout == SCALAR)
    for step in program.plan:
        found.update(_STEPS[key] for key in step.kwargs if key in _STEPS)
        change = step.kwargs.get("change", 0)
        for lists in (each.changes.kwargs for each in sources if each.changes and change):
            picked = (key for key, x in lists.items() if x[change - 1 : change] not in ([], [None]))
            found.update(_CHANGES[key] for key in picked)
    return frozenset(found)


def without(program: Program, names: Collection[str]) -> Program:
    """Without those of these that it can lose and keep its code. A scalar input stays."""
    sources = []
    for source in program.sources:
        lists = source.changes.kwargs if source.changes else {}
        kept = {key: each for key, each in lists.items() if _CHANGES[key] not in names}
        sources.append(
            source._replace(
                storage=0 if SHARED_STORAGE in names else source.storage,
                tensor=0 if SAME_TENSOR in names else source.tensor,
                changes=Call("changes", (), kept) if kept else None,
            )
        )
    plan = tuple(
        step._replace(kwargs={k: v for k, v in step.kwargs.items() if _STEPS.get(k) not in names})
        for step in program.plan
    )
    return program._replace(sources=tuple(sources), plan=plan)


def _is_repeated(labels: list[int]) -> bool:
    return any(count > 1 for count in Counter(filter(None, labels)).values())
