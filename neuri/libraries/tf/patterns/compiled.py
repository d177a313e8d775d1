"""Reads the rewrite patterns of TensorFlow's MLIR passes out of its machine code.

The wheel has no source of them. But each is a function, which checks the type of one op after
another, from the last op of the pattern back through its operands.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from iced_x86 import Decoder

from neuri.coverage.elf import Binary, Function, open_binary

_TYPE_IDS = b"_ZN4mlir6detail14TypeIDResolver"
_OP = re.compile(rb"(?:2TF|3TFL)\d+(\w+?)OpEvE2idE$")
_PATTERN = re.compile(
    rb"^_ZNK4mlir(?:2TF|3TFL)(?:12_GLOBAL__N_1)?(\d+)(\w+)15matchAndRewriteE(\w+)"
)
# A pattern that is written by hand takes its last op as an argument.
_TAKES = re.compile(rb"N(?:S\d?_|4mlir)?(?:2TF|3TFL)?\d+([A-Z]\w*?)OpE")
# What several generated patterns have in common.
_SHARED = re.compile(rb"^_ZN4mlir(2TF|3TFL)12_GLOBAL__N_1\d+static_dag_matcher")


def patterns(library: Path) -> Iterator[tuple[str, list[str]]]:
    """The name of each, and the ops that it looks for."""
    with open_binary(library) as binary:
        ids = binary.references(_TYPE_IDS).items()
        ops = {address: found[1].decode() for address, name in ids if (found := _OP.search(name))}
        functions = [each for each in binary.functions() if not each.is_cold_part]
        shared = {each.start: each for each in functions if _SHARED.match(each.name)}
        for function in functions:
            if found := _PATTERN.match(function.name):
                name = found[2][: int(found[1])].decode()
                root = [taken[1].decode()] if (taken := _TAKES.match(found[3])) else []
                yield name, root + list(_checked(binary, function, ops, shared))


def _checked(
    binary: Binary, function: Function, ops: dict[int, str], shared: dict[int, Function]
) -> Iterator[str]:
    code = binary.read(function.start, function.end - function.start)
    for instruction in Decoder(64, code, ip=function.start):
        if instruction.is_ip_rel_memory_operand and instruction.ip_rel_memory_address in ops:
            yield ops[instruction.ip_rel_memory_address]
        elif (callee := shared.get(instruction.near_branch_target)) and callee != function:
            yield from _checked(binary, callee, ops, shared)
