"""Where in a library some sites lie. Only its own native sites are counted."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuri.coverage import Numbering, Sites
from neuri.coverage.functions import FunctionTable, function_table, scopes_of
from neuri.coverage.site_map import Layer, SiteMap
from neuri.process._crash import demangle

_LONGEST_NAME = 4096  # The demangler gives up sooner. Expression templates reach tens of kilobytes.

_Counts = NDArray[np.int64]


class Part(NamedTuple):
    name: str
    sites: int
    total: int


def by_part(numbering: Numbering, sites: Sites) -> list[Part]:
    """The main divisions of a framework, and any other file as a whole; the most reached first."""
    return _grouped(numbering, sites, lambda table: table.parts)


def by_namespace(numbering: Numbering, sites: Sites) -> list[Part]:
    return _grouped(numbering, sites, lambda table: table.namespaces)


def by_file(numbering: Numbering, sites: Sites) -> list[Part]:
    located = [pair for pair in numbering.locate(sites) if pair[0].layer is Layer.OWN]
    parts = [Part(each.path.name, len(reached), len(each)) for each, reached in located]
    return sorted(parts, key=lambda part: -part.sites)


def by_function(numbering: Numbering, sites: Sites, limit: int | None = None) -> list[Part]:
    """The functions that were reached, demangled; those with the most sites reached first."""
    return _ranked(numbering, sites, lambda table, reached: reached, limit)


def never_reached(numbering: Numbering, sites: Sites, limit: int | None = None) -> list[Part]:
    """The functions of which no site was reached, the largest first."""
    return _ranked(
        numbering, sites, lambda table, hits: table.sizes * (hits == 0) * ~table.initialisers, limit
    )


def _counted(
    numbering: Numbering, sites: Sites
) -> Iterator[tuple[SiteMap, FunctionTable, _Counts]]:
    for site_map, addresses in numbering.locate(sites):
        if site_map.layer is Layer.OWN:
            table = function_table(site_map)
            yield site_map, table, table.tally(np.searchsorted(site_map.addresses, addresses))


def _grouped(
    numbering: Numbering, sites: Sites, groups: Callable[[FunctionTable], _Counts]
) -> list[Part]:
    reached: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for _, table, hits in _counted(numbering, sites):
        for counter, counts in ((reached, hits), (totals, table.sizes)):
            sums = np.bincount(groups(table), counts, len(table.labels)).astype(int)
            counter.update(dict(zip(table.labels.tolist(), sums.tolist(), strict=True)))
    parts = [Part(name, reached[name], total) for name, total in totals.items() if total]
    return sorted(parts, key=lambda part: (-part.sites, -part.total))


def _ranked(
    numbering: Numbering,
    sites: Sites,
    score: Callable[[FunctionTable, _Counts], _Counts],
    limit: int | None,
) -> list[Part]:
    """The functions whose score is above zero, the highest first."""
    scored = []
    for site_map, table, hits in _counted(numbering, sites):
        scores = score(table, hits)
        best = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)][:limit]
        with site_map.path.open("rb") as file:
            for index in best.tolist():
                name = f"{site_map.path.name}+{table.addresses[index]:#x}"
                if file.seek(table.names_at[index]):
                    mangled = file.read(_LONGEST_NAME).partition(b"\0")[0]
                    name = _demangled(mangled)
                scored.append(
                    (scores[index], Part(name, int(hits[index]), int(table.sizes[index])))
                )
    ranked = heapq.nlargest(len(scored) if limit is None else limit, scored, lambda pair: pair[0])
    return [part for _, part in ranked]


def _demangled(mangled: bytes) -> str:
    name = demangle(mangled.decode(errors="replace"))
    scopes = scopes_of(mangled)[0] if name.startswith("_Z") else None
    return f"{'::'.join(scopes)}<...>" if scopes else name
