"""The features of a graph with code: its constructs, and what is unusual about its calls."""

import ast
from collections.abc import Collection, Iterable
from functools import lru_cache

from neuri.code.constructs import COMMON, RARE, SCAFFOLDING, Namer, constructs
from neuri.code.constructs import rarity as rarity_in_code
from neuri.graph import Graph
from neuri.libraries.common.library import Library
from neuri.triage.circumstances import circumstances, is_circumstance

# A trigger with this feature is that of a fault in code. The prefix is on all its other features.
CODE, _PREFIX = "code", "code "


def features(graph: Graph, library: Library) -> frozenset[str]:
    program = graph.program()
    return _constructs(program.code, library.construct) | circumstances(program)


@lru_cache(maxsize=1024)
def _constructs(code: str, namer: Namer) -> frozenset[str]:
    return frozenset(constructs(ast.parse(code), namer))


def rarity(feature: str) -> int:
    return COMMON if is_circumstance(feature) else rarity_in_code(feature)


def rarest_first(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda each: (-rarity(each), each))


def telling(names: Iterable[str]) -> frozenset[str]:
    """Those that are more than scaffolding."""
    return frozenset(each for each in names if rarity(each) > SCAFFOLDING)


def naming(names: Collection[str]) -> list[str]:
    """Those that name a fault: the telling ones, or else the scaffolding, or else all."""
    return rarest_first(telling(names) or list(filter(rarity, names)) or names)


def is_specific(names: Iterable[str]) -> bool:
    """Whether few programs have them all: one is rare, or two are at least common."""
    return sum(map(rarity, telling(names))) >= RARE


def is_rare(names: Collection[str]) -> bool:
    """Whether hardly any program has them all: one is rare, or three are common."""
    return RARE in map(rarity, names) or sum(map(rarity, telling(names))) > RARE


def as_trigger(names: Iterable[str]) -> frozenset[str]:
    return frozenset({CODE, *(f"{_PREFIX}{each}" for each in names)})


def of_trigger(trigger: frozenset[str]) -> frozenset[str]:
    return frozenset(each.removeprefix(_PREFIX) for each in trigger - {CODE})


def are_alike(new: frozenset[str], known: frozenset[str]) -> bool:
    """Whether two reduced programs with these features are taken to have one fault.

    Reduction leaves scaffolding that differs from case to case, so that counts only where the rest
    says little. Neither may need a telling feature that the other has another in place of.
    """
    ours, theirs = telling(new), telling(known)
    if (ours <= theirs and is_specific(ours)) or (theirs <= ours and is_rare(theirs)):
        return True
    ours, theirs = (frozenset(filter(rarity, each)) for each in (new, known))
    if telling(new) == telling(known) != frozenset():
        return ours <= theirs or theirs <= ours
    return ours == theirs and (bool(ours) or new == known)
