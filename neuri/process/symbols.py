"""Names the function at an offset in an ELF file."""

import functools
import os

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from neuri.process._crash import demangle

_ELF64_SYMBOL = np.dtype(
    [
        ("name", "u4"),
        ("info", "u1"),
        ("other", "u1"),
        ("section", "u2"),
        ("at", "u8"),
        ("size", "u8"),
    ]
)
_STT_FUNC = 2
# Longer names are cut short, and so stay mangled. Expression templates reach tens of kilobytes.
_MAX_NAME_BYTES = 64 << 10


class _Functions:
    """Reads the table as one array: a framework has too many symbols to parse one by one."""

    def __init__(self, path: str) -> None:
        self._path = path
        with open(path, "rb") as file:
            elf = ELFFile(file)
            self._segments = [segment.header for segment in elf.iter_segments("PT_LOAD")]
            table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
            if table is None or elf.elfclass != 64:
                raise ELFError("no 64-bit symbol table")
            self._strings = elf.get_section(table["sh_link"])["sh_offset"]
            symbols = np.frombuffer(table.data(), _ELF64_SYMBOL)
        symbols = symbols[(symbols["info"] & 0xF == _STT_FUNC) & (symbols["size"] > 0)]
        order = np.argsort(symbols["at"], kind="stable")
        self._starts = symbols["at"][order]
        self._sizes = symbols["size"][order]
        self._names = symbols["name"][order]

    def at(self, offset: int) -> str | None:
        for segment in self._segments:
            if 0 <= offset - segment.p_offset < segment.p_filesz:
                return self._at_address(offset - segment.p_offset + segment.p_vaddr)
        return None

    def _at_address(self, address: int) -> str | None:
        index = int(np.searchsorted(self._starts, np.uint64(address), side="right")) - 1
        if index < 0 or address >= self._starts[index] + self._sizes[index]:
            return None
        with open(self._path, "rb") as file:
            file.seek(self._strings + int(self._names[index]))
            name = file.read(_MAX_NAME_BYTES).partition(b"\0")[0]
        return demangle(name.decode(errors="replace"))


# A stack passes through a dozen files; the bound is for the stream of freshly compiled ones.
@functools.lru_cache(maxsize=64)
def _functions(path: str, _modified: int) -> _Functions:
    return _Functions(path)


def function_at(path: str, offset: int) -> str | None:
    """None if the file is gone, is not ELF, or has no symbol there."""
    try:
        return _functions(path, os.stat(path).st_mtime_ns).at(offset)
    except (OSError, ELFError):
        return None
