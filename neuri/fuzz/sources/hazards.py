"""Single operators under conditions that compilers often get wrong, such as odd strides."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from random import Random

from neuri.fuzz.sources.base import Candidates, Context, Parent, Source

# From each group, one mutator or none is drawn by these chances. A fault that needs three
# conditions also shows with a fourth, so stacking them meets more faults than trying each alone.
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
# The share of hazards that goes to the seeds' operators, which models use and compilers rewrite.
_COMMON_SHARE = 0.6


class Hazards(Source):
    origins = ("hazard",)
    aims_at_faults = True
    prefiltered = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._uses: Counter[str] = Counter()  # In how many seeds each API is.

    def note_parent(self, parent: Parent, is_seed: bool) -> None:
        if is_seed:
            self._uses.update(sorted(set(parent.graph.apis)))

    def candidates(self, random: Random) -> Candidates:
        catalogue, mutator = self.context.catalogue, self.context.mutator(random)
        # An API's weight grows slowly with its uses, since dozens of seeds may spell one fusion.
        bounds = list(accumulate(uses**0.25 for uses in self._uses.values()))
        common = list(self._uses)
        while catalogue.has_rules:
            if common and random.random() < _COMMON_SHARE:
                [api] = random.choices(common, cum_weights=bounds)
                graph = catalogue.instance_of(api, random)
            else:
                graph = catalogue.any_instance(random)
            if graph is None:
                yield None
            else:
                yield Parent(graph, "rule").changed("hazard", mutator, _kinds(random))


def _kinds(random: Random) -> Iterator[str]:
    for group in _GROUPS:
        chances = [*group.values(), 1 - sum(group.values())]
        yield from filter(None, random.choices([*group, None], chances))
