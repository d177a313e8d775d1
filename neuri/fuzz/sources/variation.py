"""Stacks mutations on a graph, to meet its operators under many conditions at once."""

from collections.abc import Callable
from random import Random

from neuri._core import MUTATORS, Generator
from neuri.fuzz.sources.base import Context, Parent
from neuri.fuzz.sources.rescaling import rescaled
from neuri.fuzz.sources.reuse import with_a_call_twice
from neuri.graph import Graph
from neuri.graph.passes import graphs_of

# From each group, one mutator or none is drawn by these chances.
_GROUPS = (
    {"parameter": 0.3},
    {"all_dtypes": 0.2, "dtype": 0.1},
    {"all_shapes": 0.15, "shape": 0.1, "rank": 0.05, "boundary": 0.1, "broadcast": 0.05},
    {"producer": 0.15, "constant": 0.08, "strides": 0.15},
    {"insert": 0.25, "splice": 0.1, "merge": 0.05, "replace": 0.05},
    {"insert": 0.1, "connect": 0.05, "expose": 0.05, "rewire": 0.03, "swap": 0.03},
    {"overwrite": 0.05, "view_write": 0.05, "in_place": 0.05, "out": 0.06, "control_flow": 0.02},
    {"values": 0.1, "special_value": 0.05},
    {"backward": 0.15, "repeat": 0.08},
)
# Only these change a call that no rule describes. Their mutants may well be invalid.
_PROBES = {"probe_argument": 0.5, "probe_shape": 0.3, "probe_dtype": 0.1}
_ENLARGED_SHARE, _ENLARGED_ELEMENTS, _LONGEST = 0.3, 20_000, 70
_EDITED_SHARE = 0.15  # For each of the edits that no rule vouches for.
_DONOR_NODES = 2
_TRIES = 4


class Variation:
    def __init__(self, context: Context, random: Random) -> None:
        self._context, self._random = context, random
        self._mutator = context.mutator(random)
        rules, idioms = context.catalogue.rules, context.library.idioms
        self._donors = Generator(rules, random.getrandbits(64), idioms)

    def of(
        self, parent: Parent, keeps: Callable[[Graph], bool], probing: bool = False
    ) -> tuple[Graph, list[str], bool]:
        """A mutant, its steps, and whether the rules accept them. A step must pass `keeps`."""
        graph, steps, checked, random = parent.graph, [], True, self._random
        for group in (_PROBES, *_GROUPS) if probing else _GROUPS:
            [kind] = random.choices([*group, None], [*group.values(), 1 - sum(group.values())])
            for _ in range(_TRIES if kind else 0):
                assert kind is not None
                mutant = self.mutant(graph, kind)
                if mutant and (mutant[1] or probing) and keeps(mutant[0]):
                    graph, checked = mutant[0], checked and mutant[1]
                    steps.append(kind)
                    break
        is_judged = self._context.eager_corpus is not None  # Its graphs get an eager run first.
        edits = {"number": self._context.library.with_a_number, "twice": with_a_call_twice}
        for name, edit in edits.items():
            if is_judged and random.random() < _EDITED_SHARE:
                other = next(graphs_of([edit(graph.program(), random)]), graph)
                if other != graph and keeps(other):
                    return other, [*steps, name], checked
        if is_judged and random.random() < _ENLARGED_SHARE:
            rules = self._context.catalogue.rules
            if larger := rescaled(graph, rules, random, _ENLARGED_ELEMENTS, _LONGEST):
                return larger, [*steps, "rescale"], checked
        return graph, steps, checked

    def mutant(self, graph: Graph, kind: str) -> tuple[Graph, bool] | None:
        has_donor = kind == "splice" and self._context.catalogue.has_rules
        donor = self._donors.generate(_DONOR_NODES) if has_donor else graph
        return self._mutator.mutate(graph, MUTATORS.index(kind), donor)
