"""Learns which triggers of known faults really predict a failure."""

from neuri.fuzz.heuristics.shared import CELLS, cell_of, shared_array
from neuri.triage.triggers import Trigger

# A trigger is trusted while the graphs that have it pass at most this many times for each failure,
# that of its finding included.
_PASSES_PER_FAILURE = 2


class TriggerRecords:
    """A trigger may lack what its fault really needs. Avoiding it would then hide other faults."""

    def __init__(self) -> None:
        self._excess_passes = shared_array(CELLS)

    def note(self, trigger: Trigger, failed: bool) -> None:
        self._excess_passes[_cell(trigger)] += -_PASSES_PER_FAILURE if failed else 1

    def trusts(self, trigger: Trigger) -> bool:
        return bool(self._excess_passes[_cell(trigger)] <= _PASSES_PER_FAILURE)


def _cell(trigger: Trigger) -> int:
    return cell_of("\n".join(sorted(trigger)))
