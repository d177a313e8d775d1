"""What near misses and hazards share. They go where a compiler's faults are, new code or not."""

from collections.abc import Iterable

from neuri._core import MUTATORS, Mutator
from neuri.fuzz.ledger import HAZARD, NEAR_MISS
from neuri.fuzz.messages import Candidate, Parent

# Shares of a compiler's time. These origins are not meant to be novel, so they have no rivals, and
# keep their shares whatever they find.
FAVOURED_SHARES = {NEAR_MISS: 0.4, HAZARD: 0.4}
_TRIES = 4  # Or a mutator that suits few places of a graph would lose its share.


def changed(
    parent: Parent, origin: int, mutator: Mutator, kinds: Iterable[str]
) -> Candidate | None:
    """The parent after each of the mutators that does not decline."""
    graph, checked, steps = parent.graph, True, []
    for kind in kinds:
        tries = (mutator.mutate(graph, MUTATORS.index(kind), graph) for _ in range(_TRIES))
        # A mode leaves the calls as the rules made them.
        if mutant := next(filter(None, tries), None):
            graph, checked = mutant[0], checked and (mutant[1] or kind == "probe_mode")
            steps.append(kind)
    if not steps:
        return None
    child = parent.child(graph, origin, checked)
    return child._replace(descent=" ".join([child.descent, *steps]))
