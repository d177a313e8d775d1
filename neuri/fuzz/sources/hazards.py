"""Single operators under conditions that compilers often get wrong, such as odd strides."""

from collections.abc import Iterator
from random import Random

from neuri.fuzz.sources.base import Candidates, Context, Parent, Source
from neuri.fuzz.sources.common_apis import CommonApis
from neuri.fuzz.sources.rescaling import ENLARGED_SHARE, enlarged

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


class Hazards(Source):
    origins = ("hazard",)
    aims_at_faults = True
    prefiltered = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._apis = CommonApis(context.catalogue)

    def note_parent(self, parent: Parent, is_seed: bool) -> None:
        if is_seed:
            self._apis.note_seed(parent.graph)

    def candidates(self, random: Random) -> Candidates:
        catalogue, mutator = self.context.catalogue, self.context.mutator(random)
        while catalogue.has_rules:
            graph = self._apis.instance(random)
            parent = None if graph is None else Parent(graph, "rule")
            hazard = parent.changed("hazard", mutator, _kinds(random)) if parent else None
            is_enlarged = random.random() < ENLARGED_SHARE
            yield enlarged(hazard, catalogue.rules, random) if hazard and is_enlarged else hazard


def _kinds(random: Random) -> Iterator[str]:
    for group in _GROUPS:
        chances = [*group.values(), 1 - sum(group.values())]
        yield from filter(None, random.choices([*group, None], chances))
