"""What a campaign has and has not reached of one library."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuri.coverage import Numbering, Progress, Sites
from neuri.measure.cover.parts import Part, by_namespace, never_reached
from neuri.rules import load_rules
from neuri.store import Store

_MOST_NAMESPACES = 20
_MOST_FUNCTIONS = 30


class Operator(NamedTuple):
    api: str
    graphs: int
    sites: int  # A graph's sites are shared equally among its operators.


@dataclass
class Reach:
    library: str
    operators: list[Operator]
    unused_operators: list[str]
    lost: list[str]
    namespaces: list[Part] = field(default_factory=list)
    unreached_functions: list[Part] = field(default_factory=list)
    has_symbols: bool = False  # Whether the campaign's build of the library is on this machine.


def reach_of(store: Store, library: str, progress: Progress) -> Reach:
    graphs: Counter[str] = Counter()
    credit: dict[str, float] = {}
    lost: list[str] = []
    reached: list[Sites] = [np.zeros(0, np.uint32)]
    for target in store.entries.targets():
        if target.partition(".")[0] != library:
            continue
        for entry, sites, _ in store.entries.of(target, lost.append):
            apis = set(entry.graph.apis)
            graphs.update(apis)
            reached.append(sites)
            for api in apis:
                credit[api] = credit.get(api, 0) + len(sites) / len(apis)
    operators = [Operator(api, count, round(credit[api])) for api, count in graphs.items()]
    rules = load_rules(library)
    unused = {rules[index].api for index in range(len(rules))} - graphs.keys()
    reach = Reach(library, sorted(operators, key=lambda o: (-o.sites, o.api)), sorted(unused), lost)
    if numbering := _numbering(store, library, progress):
        everything = np.unique(np.concatenate(reached))
        namespaces = by_namespace(numbering, everything)
        # The most reached, and then the largest of the rest.
        rest = sorted(namespaces[_MOST_NAMESPACES:], key=lambda part: -part.total)
        reach.namespaces = namespaces[:_MOST_NAMESPACES] + rest[: _MOST_NAMESPACES // 2]
        reach.unreached_functions = never_reached(numbering, everything, _MOST_FUNCTIONS)
        reach.has_symbols = True
    return reach


def _numbering(store: Store, library: str, progress: Progress) -> Numbering | None:
    state = store.get(f"library {library}")
    files = list(map(Path, state["files"]))
    if not files or not all(map(Path.is_file, files)):
        return None
    numbering = Numbering.of(files, progress)
    return numbering if numbering.identity == state["build"].partition(" ")[2] else None
