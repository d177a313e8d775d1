"""Finds the sites of a shared object: function entries, both successors of each conditional jump,
and the targets of jump tables.

A trap anywhere but on the first byte of an instruction would change what the library computes. So
a function counts only if all of it decodes, and a target only if decoding found an instruction
there.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import TypeAlias

import numpy as np
from iced_x86 import Code, Decoder, Instruction, OpKind
from numpy.typing import NDArray

from neuri.coverage.elf import Binary, Function

Sites: TypeAlias = NDArray[np.uint32]
Progress: TypeAlias = Callable[[Path, float], None]
"""Told the file that is being mapped, and the share of it that is done."""

# Stored site numbers mean the same only under one version: raise it with any change to the sites.
VERSION = 2

_TRAP, _NOP = 0xCC, b"\x90"
_TYPE_OF_FUNCTION = (
    b"\xeb\x06v2"  # clang's UBSan starts a function with a jump over 6 bytes of data.
)
_BATCH_BYTES = 1 << 16  # Enough to hide numpy's cost per call, while the objects stay in cache.
_LONGEST_TABLE = 4096  # Entries. Compilers split a larger switch, or it is generated code.


def codes_like(pattern: str) -> NDArray[np.bool_]:
    """Whether the name of each instruction code matches."""
    matches = np.zeros(1 << 16, bool)
    matches[[code for name, code in vars(Code).items() if re.fullmatch(pattern, name)]] = True
    return matches


_IS_CONDITIONAL = codes_like(r"J(?!MP)[A-Z]+_REL\d+_64")


def find_sites(
    binary: Binary, functions: Sequence[Function], report: Callable[[float], None]
) -> tuple[Sites, NDArray[np.uint8]]:
    """The address of each site of the functions, ascending, and its first byte."""
    if not functions:
        return np.zeros(0, np.uint32), np.zeros(0, np.uint8)
    mapper = _Mapper(binary, functions)
    for batch in batches(functions, report):
        mapper.decode(batch)
    return mapper.finish()


def batches(
    functions: Sequence[Function], report: Callable[[float], None]
) -> Iterator[list[Function]]:
    total = sum(function.end - function.start for function in functions)
    batch: list[Function] = []
    done = reported = 0
    for function in functions:
        batch.append(function)
        done += function.end - function.start
        if done - reported >= _BATCH_BYTES or done == total:
            yield batch
            report(done / total)
            batch, reported = [], done


def decode(binary: Binary, function: Function) -> tuple[bytes, Decoder]:
    code = binary.read(function.start, function.end - function.start)
    is_typed = code.startswith(_TYPE_OF_FUNCTION)
    return code, Decoder(
        64, code[:2] + _NOP * 6 + code[8:] if is_typed else code, ip=function.start
    )


class _Mapper:
    def __init__(self, binary: Binary, functions: Sequence[Function]) -> None:
        self._binary = binary
        self._starts_instruction = np.zeros(functions[-1].end, bool)
        self._first_bytes = np.zeros(functions[-1].end, np.uint8)
        # Targets may lie in another part of their function, so they are judged at the end.
        self._targets: list[NDArray[np.int64]] = [np.zeros(0, np.int64)]
        self._tables: set[int] = set()

    def decode(self, functions: Sequence[Function]) -> None:
        instructions: list[Instruction] = []
        ends = []  # Where each function's instructions end in that list.
        for function in functions:
            code, decoder = decode(self._binary, function)
            instructions += decoder
            ends.append(len(instructions))
            self._first_bytes[function.start : function.start + len(code)] = memoryview(code)
        codes = column(instructions, "code")

        # An instruction that runs past its function's end is invalid too.
        invalid = np.flatnonzero(codes == Code.INVALID).tolist()
        if unclean := {bisect_right(ends, index) for index in invalid}:
            self.decode([each for index, each in enumerate(functions) if index not in unclean])
            return

        self._starts_instruction[column(instructions, "ip")] = True
        entries = [function.start for function in functions if not function.is_cold_part]
        jumps = [instructions[index] for index in np.flatnonzero(_IS_CONDITIONAL[codes]).tolist()]
        self._targets += [
            np.array(entries, np.int64),
            column(jumps, "next_ip"),
            column(jumps, "near_branch_target"),
        ]

        # A switch loads its table's address, perhaps long before, and jumps through a register.
        switching = {
            bisect_right(ends, index)
            for index in np.flatnonzero(codes == Code.JMP_RM64).tolist()
            if instructions[index].op0_kind == OpKind.REGISTER
        }
        for number in switching:
            first = ends[number - 1] if number else 0
            for index in np.flatnonzero(codes[first : ends[number]] == Code.LEA_R64_M).tolist():
                if (load := instructions[first + index]).is_ip_rel_memory_operand:
                    self._tables.add(load.ip_rel_memory_address)

    def finish(self) -> tuple[Sites, NDArray[np.uint8]]:
        targets = np.concatenate([*self._targets, np.fromiter(self._table_targets(), np.int64)])
        targets = targets[(targets >= 0) & (targets < len(self._first_bytes))]
        # The library's own traps must stay its own.
        targets = targets[self._starts_instruction[targets] & (self._first_bytes[targets] != _TRAP)]
        targets.sort()
        addresses = targets[np.diff(targets, prepend=-1) != 0].astype(np.uint32)
        return addresses, self._first_bytes[addresses]

    def _table_targets(self) -> Iterator[int]:
        """Entries are offsets from their table, which ends at the next or at the first bad one."""
        tables = sorted(self._tables)
        for table, following in zip(tables, [*tables[1:], 1 << 64], strict=False):
            if table % 4 or self._is_instruction(table):
                continue  # A string or a function.
            data = self._binary.read(table, min(following - table, 4 * _LONGEST_TABLE))
            for (offset,) in struct.iter_unpack("<i", data[: len(data) // 4 * 4]):
                if not self._is_instruction(table + offset):
                    break
                yield table + offset

    def _is_instruction(self, address: int) -> bool:
        return 0 <= address < len(self._first_bytes) and bool(self._starts_instruction[address])


def column(instructions: Sequence[Instruction], field: str) -> NDArray[np.int64]:
    values = map(attrgetter(field), instructions)
    return np.fromiter(values, np.uint64, len(instructions)).view(np.int64)
