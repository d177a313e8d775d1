"""One reducer for corpus entries and for faults."""

from collections.abc import Callable

from neuri._core import Rules, simpler
from neuri.graph import Graph


def shrink(
    graph: Graph,
    rules: Rules,
    predicate: Callable[[Graph], bool],
    *,
    attempts: int | None = None,
    annotate: Callable[[Graph], Graph] = lambda graph: graph,
) -> Graph:
    """The simplest variant of `graph` found for which `predicate` holds.

    It moves only to strictly simpler graphs, so it ends, after at most `attempts` calls of the
    predicate. `annotate` sees each graph right after the predicate accepted it, and can add the
    output types that the run showed; nodes of unknown type are harder to remove.
    """
    tried: set[int] = set()
    candidates = simpler(graph, rules)
    # After a success the search goes on from the same place in the new list, since the bolder
    # candidates before it have just failed in a slightly larger graph. They come round again last.
    place = failures = 0
    while failures < len(candidates) and len(tried) != attempts:
        place %= len(candidates)
        candidate = candidates[place]
        is_new = candidate.digest not in tried
        tried.add(candidate.digest)
        if is_new and predicate(candidate):
            fewer_nodes = len(candidate) < len(graph)
            graph = annotate(candidate)
            candidates = simpler(graph, rules)
            place, failures = (0 if fewer_nodes else place), 0
        else:
            place += 1
            failures += 1
    return graph
