"""Which APIs a body of knowledge covers."""

from collections import defaultdict
from dataclasses import dataclass

from neuri._core import Graph, Rules

_DRAWS = 8  # A rule that gives nothing new in this many calls is no better than its records.


@dataclass(frozen=True)
class Coverage:
    apis: list[str]
    usable: list[str]  # With a rule that predicts every shape, and reaches shapes no record has.
    unpredicted: list[str]  # With no such rule, but one whose shapes depend on values.

    @property
    def on_records_alone(self) -> list[str]:
        return sorted(set(self.apis) - set(self.usable) - set(self.unpredicted))


def matches(api: str, name: str) -> bool:
    """Whether a user's `name`, such as `conv2d` or `linalg.svd`, means the API."""
    return api == name or api.endswith(f".{name}")


def indices_by_api(rules: Rules) -> dict[str, list[int]]:
    found = defaultdict(list)
    for index in range(len(rules)):
        found[rules[index].api].append(index)
    return dict(sorted(found.items()))


def _shapes(graph: Graph) -> tuple[tuple[int, ...] | None, ...]:
    program = graph.program()
    types = (*(source.type for source in program.sources), *program.nodes[0].outputs)
    return tuple(kind and kind.shape for kind in types)


def coverage(rules: Rules) -> Coverage:
    usable, unpredicted = [], []
    by_api = indices_by_api(rules)
    for api, indices in by_api.items():
        general = [index for index in indices if rules[index].grade != "record"]
        if not general:
            continue
        records = (rules.instance(index, 0) for index in set(indices) - set(general))
        recorded = {_shapes(graph) for graph in records if graph is not None}
        graphs = (rules.instance(index, seed) for seed in range(_DRAWS) for index in general)
        new = (s for graph in graphs if graph is not None and (s := _shapes(graph)) not in recorded)
        if (first := next(new, None)) is None:
            continue
        if None not in first or any(None not in shapes for shapes in new):
            usable.append(api)
        else:
            unpredicted.append(api)
    return Coverage(list(by_api), usable, unpredicted)
