"""Single operators, with what a compiler must get right for each, and gets wrong for some."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from random import Random

from neuri._core import Mutator
from neuri.fuzz.ledger import HAZARD, ORIGINS, RULE
from neuri.fuzz.messages import Candidate, Parent
from neuri.fuzz.search.catalogue import Catalogue
from neuri.fuzz.search.favoured import changed
from neuri.graph import Graph

# One mutator of each group is drawn by these chances, or none. A fault that needs three conditions
# shows as well with a fourth, so stacking them meets far more faults than trying each alone.
_GROUPS = (
    {"parameter": 0.3},
    {"all_dtypes": 0.25, "dtype": 0.15},
    {"all_shapes": 0.25, "boundary": 0.1},
    {"producer": 0.4, "constant": 0.25, "strides": 0.15},
    {
        "overwrite": 0.2,
        "view_write": 0.15,
        "in_place": 0.03,
        "control_flow": 0.06,
        "probe_mode": 0.08,
    },
)
# The share that goes to the seeds' operators, which models use and compilers rewrite.
_COMMON_SHARE = 0.6


class Hazards:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._uses: Counter[str] = Counter()  # In how many seeds each API is.

    def note_seed(self, graph: Graph) -> None:
        self._uses.update(sorted(set(graph.apis)))

    def candidates(self, mutator: Mutator, random: Random) -> Iterator[Candidate | None]:
        common, bounds = list(self._uses), list(accumulate(map(_pull, self._uses.values())))
        while self._catalogue.has_rules:
            if common and random.random() < _COMMON_SHARE:
                [api] = random.choices(common, cum_weights=bounds)
                graph = self._catalogue.instance_of(api, random)
            else:
                graph = self._catalogue.any_instance(random)
            if graph is None:
                yield None
            else:
                yield changed(Parent(graph, ORIGINS[RULE]), HAZARD, mutator, _kinds(random))


def _pull(uses: int) -> float:
    """It grows slowly, since a table of patterns spells one fusion in dozens of ways."""
    return float(uses**0.25)


def _kinds(random: Random) -> Iterator[str]:
    for group in _GROUPS:
        chances = [*group.values(), 1 - sum(group.values())]
        yield from filter(None, random.choices([*group, None], chances))
