"""Tells by a compile or two whether code that has a known trigger has only that fault."""

from itertools import islice

from neuri.libraries.common.library import Library
from neuri.oracle.verdict import DEATHS
from neuri.triage import code_features
from neuri.triage.code_reduction import CodeReduction
from neuri.triage.triggers import Trigger

_MOST_CUTS = 2


def explains(trigger: Trigger, reduction: CodeReduction, library: Library) -> bool:
    """Code that is still wrong without a part of the trigger takes the fault's place.

    A cut may mend another fault by accident. So a second cut must mend the code too, or, for a
    trigger with nothing rare in it, the code must go wrong with nothing else that is telling.
    """
    needed = code_features.of_trigger(trigger)
    held = code_features.features(reduction.fault.graph, library)
    if not needed <= held:
        return False
    is_rare = code_features.is_rare(needed)
    cuts = (reduction.without_features([each]) for each in code_features.rarest_first(needed))
    mended = False
    for rest in islice(filter(None, cuts), _MOST_CUTS if is_rare else 1):
        if rest.verdict.fault and rest.kind not in DEATHS:
            reduction.fault = rest
            return False
        mended = True
    if is_rare or not mended:
        return mended
    bare = reduction.without_features(sorted(code_features.telling(held) - needed))
    return bare is None or bare.verdict.fault
