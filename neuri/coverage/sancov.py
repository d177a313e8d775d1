"""Finds the edges of a file that was compiled with SanitizerCoverage.

The compiler has put a call or an increment on each edge, splitting those that had no block of their
own. These instructions are the sites, and get traps like any other. So no counters are scanned
after a case, a crash loses nothing, and the callbacks may be empty or some other tool's.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from iced_x86 import Code, Decoder, Instruction, OpKind
from numpy.typing import NDArray

from neuri.coverage.elf import Binary, Function
from neuri.coverage.mapper import Sites, batches, column, decode

_CALLBACKS = (b"__sanitizer_cov_trace_pc", b"__sanitizer_cov_trace_pc_guard")
_COUNTERS, _GUARDS = "__sancov_cntrs", "__sancov_guards"
# gcc ends a function with a jump to the callback.
_DIRECT = (Code.CALL_REL32_64, Code.JMP_REL32_64, Code.JMP_REL8_64)
_INDIRECT = (Code.CALL_RM64, Code.JMP_RM64)


def instrumentation(binary: Binary) -> str | None:
    """The option that the file was compiled with, if any."""
    if binary.section(_COUNTERS):
        return "inline-8bit-counters"
    if binary.section(_GUARDS):
        return "trace-pc-guard"
    # A runtime defines all the callbacks, and calls none.
    return "trace-pc" if _Callbacks(binary).are_called() else None


def find_edges(
    binary: Binary, functions: Sequence[Function], report: Callable[[float], None]
) -> tuple[Sites, NDArray[np.uint8]]:
    """The address of each site, ascending, and its first byte."""
    counters, callbacks = binary.section(_COUNTERS), _Callbacks(binary)
    addresses: list[int] = []
    for batch in batches(functions, report):
        instructions = [each for function in batch for each in decode(binary, function)[1]]
        found = _increments(instructions, counters) if counters else callbacks.calls(instructions)
        addresses += [instruction.ip for instruction in found]
    first_bytes = [binary.read(address, 1)[0] for address in addresses]
    return np.array(addresses, np.uint32), np.array(first_bytes, np.uint8)


def _increments(instructions: Sequence[Instruction], counters: range) -> Iterator[Instruction]:
    for index in np.flatnonzero(column(instructions, "is_ip_rel_memory_operand")).tolist():
        instruction = instructions[index]
        # Without optimisation there is a load as well as this store.
        if instruction.op0_kind == OpKind.MEMORY and instruction.ip_rel_memory_address in counters:
            yield instruction


class _Callbacks:
    """The addresses through which a file's code reaches the callbacks."""

    def __init__(self, binary: Binary) -> None:
        self._binary = binary
        self._slots = {slot for name in _CALLBACKS for slot in binary.slots_of(name)}
        self._entries = {address for name in _CALLBACKS for address in binary.addresses_of(name)}
        for name in (".plt", ".plt.sec", ".plt.got") if self._slots else ():
            stubs = binary.section(name)
            decoder = Decoder(64, binary.read(stubs.start, len(stubs)), ip=stubs.start)
            previous = Instruction()
            for each in decoder:
                if self._goes_through_slot(each):
                    self._entries.add(previous.ip if previous.code == Code.ENDBR64 else each.ip)
                previous = each

    def are_called(self) -> bool:
        if self._slots or not self._entries:
            return bool(self._slots)
        functions = self._binary.functions(plain_too=True)
        return any(any(self.calls(list(decode(self._binary, each)[1]))) for each in functions)

    def calls(self, instructions: Sequence[Instruction]) -> Iterator[Instruction]:
        codes = column(instructions, "code")
        for index in np.flatnonzero(np.isin(codes, _DIRECT + _INDIRECT)).tolist():
            each = instructions[index]
            if each.near_branch_target in self._entries or self._goes_through_slot(each):
                yield each

    def _goes_through_slot(self, instruction: Instruction) -> bool:
        return (
            instruction.code in _INDIRECT
            and instruction.is_ip_rel_memory_operand
            and instruction.ip_rel_memory_address in self._slots
        )
