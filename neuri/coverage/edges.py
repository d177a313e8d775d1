"""Finds the branch outcomes that a trap on a block cannot show.

Those are the conditional jumps to a block that can be entered in another way too. Only a jump with
a 32-bit distance can be led to a trap of its own, so the short ones are left out.
"""

from collections.abc import Callable, Sequence

import numpy as np
from iced_x86 import Code, Instruction
from numpy.typing import NDArray

from neuri.coverage.elf import Binary, Function
from neuri.coverage.mapper import Sites, batches, codes_like, column, decode

_DISTANCE_BYTES, _CACHE_LINE = 4, 64
_IS_DIRECT = codes_like(r"J[A-Z]+_REL\d+_64")
_IS_LONG_CONDITIONAL = codes_like(r"J(?!MP)[A-Z]+_REL32_64")
_ENDS_FLOW = codes_like(r"(JMP|RETN|UD2|INT3).*")
_IS_PADDING = codes_like(r"NOP.*")


def find_edges(
    binary: Binary, functions: Sequence[Function], report: Callable[[float], None]
) -> tuple[Sites, NDArray[np.uint8]]:
    """The address of each such jump's distance, ascending, and its first byte."""
    if not functions:
        return np.zeros(0, np.uint32), np.zeros(0, np.uint8)
    ways_in = np.zeros(functions[-1].end, np.uint8)  # 0, 1, or more.
    ends, targets, jumped_to = [], [], []
    for batch in batches(functions, report):
        instructions = [each for function in batch for each in _if_clean(binary, function)]
        codes = column(instructions, "code")
        solid = np.flatnonzero(~_IS_PADDING[codes])
        # Code that falls into padding goes on to the instruction after it.
        before = np.searchsorted(solid, np.arange(len(codes))) - 1
        fallen_into = (before >= 0) & ~_ENDS_FLOW[codes[solid[before]]]
        ways_in[column(instructions, "ip")[fallen_into]] = 1
        direct = np.flatnonzero(_IS_DIRECT[codes])
        jumps = [instructions[index] for index in direct.tolist()]
        is_long = _IS_LONG_CONDITIONAL[codes[direct]]
        jumped_to.append(column(jumps, "near_branch_target"))
        targets.append(jumped_to[-1][is_long])
        ends.append(column(jumps, "next_ip")[is_long])
    end, target = np.concatenate(ends), np.concatenate(targets)
    places, counts = np.unique(np.concatenate(jumped_to), return_counts=True)
    inside = (places >= 0) & (places < len(ways_in))
    ways_in[places[inside]] += np.minimum(counts[inside], 2).astype(np.uint8)
    start = end - _DISTANCE_BYTES
    is_shared = ways_in[target.clip(0, len(ways_in) - 1)] > 1
    # Patching a jump's distance is atomic only within one cache line.
    chosen = is_shared & (start // _CACHE_LINE == (end - 1) // _CACHE_LINE)
    addresses, first = np.unique(start[chosen], return_index=True)
    return addresses.astype(np.uint32), (target - end)[chosen][first].astype(np.uint8)


def _if_clean(binary: Binary, function: Function) -> list[Instruction]:
    instructions = list(decode(binary, function)[1])
    return [] if any(each.code == Code.INVALID for each in instructions) else instructions
