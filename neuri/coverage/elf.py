"""What the mapper needs from a shared object: its identity, its bytes and its functions."""

import hashlib
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.callframe import FDE
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

# pyelftools needs a minute for the half million symbols of a framework, and numpy a second.
_SYMBOL = np.dtype(
    [
        ("name", "<u4"),
        ("info", "u1"),
        ("other", "u1"),
        ("section", "<u2"),
        ("start", "<u8"),
        ("size", "<u8"),
    ]
)
_FUNCTION, _FILE = 2, 4  # STT_FUNC and STT_FILE, in the low half of `info`

# oneDNN, its assembler and MKL choose their code by processor, and are not the library under test.
# The first form also catches the standard templates that they instantiate.
_VENDORED = re.compile(rb"4dnnl4impl|5Xbyak|^_ZZ*N[KVRO]*(4dnnl|3mkl|6oneapi)|^_ZL?\d+(dnnl|mkl)_")


class UnmappableError(Exception):
    """The file is not one whose sites can be found. The message says why."""


class Function(NamedTuple):
    start: int
    end: int
    name: bytes = b""  # Mangled; empty in a stripped file.
    source: bytes = b""  # The source file, which is known for local symbols only.

    @property
    def is_cold_part(self) -> bool:
        """Whether these are the rarely run blocks that the compiler moved out of a function."""
        return b".cold" in self.name


class Binary:
    def __init__(self, elf: ELFFile, data: mmap.mmap) -> None:
        self._elf = elf
        self._data = data
        self._segments = [
            (segment["p_vaddr"], segment["p_filesz"], segment["p_offset"])
            for segment in elf.iter_segments("PT_LOAD")
        ]

    def identity(self) -> str:
        """The build id and the size: stripping keeps the id, and changes the sites."""
        for segment in self._elf.iter_segments("PT_NOTE"):
            for note in segment.iter_notes():  # type: ignore[attr-defined]
                if note["n_type"] == "NT_GNU_BUILD_ID":
                    return f"{note['n_desc']}-{len(self._data)}"
        return hashlib.sha256(self._data).hexdigest()

    def read(self, address: int, size: int) -> bytes:
        """The bytes at a linked address; fewer where the file has no more."""
        for start, length, offset in self._segments:
            if start <= address < start + length:
                first = offset + address - start
                return self._data[first : min(first + size, offset + length)]
        return b""

    def functions(self) -> list[Function]:
        """The functions to be covered, ascending and disjoint."""
        named = self._elf.get_section_by_name(".symtab") is not None
        code = [
            range(section["sh_addr"], section["sh_addr"] + section["sh_size"] + 1)
            for section in self._elf.iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR and not section.name.startswith(".plt")
        ]
        functions: list[Function] = []
        for function in sorted(self._symbols() if named else self._frames()):
            if functions and function.start < functions[-1].end:
                continue  # An alias.
            if any(function.start in section and function.end in section for section in code):
                functions.append(function)
        return functions

    def _section(self, index: int) -> bytes:
        header = self._elf.get_section(index)
        return self._data[header["sh_offset"] : header["sh_offset"] + header["sh_size"]]

    def _symbols(self) -> Iterator[Function]:
        """The C++ functions. Assembly, which may keep data among its code, has plain names."""
        index = self._elf.get_section_index(".symtab")
        assert index is not None
        names = self._section(self._elf.get_section(index)["sh_link"])
        table = np.frombuffer(self._section(index), _SYMBOL)
        table = table[np.isin(table["info"] & 15, (_FUNCTION, _FILE))]
        source = b""
        for offset, info, _, section, start, size in table.tolist():
            name = names[offset : names.index(0, offset)]
            if info & 15 == _FILE:
                source = name
            elif size and section and name.startswith(b"_Z") and not _VENDORED.search(name):
                is_local = info >> 4 == 0
                yield Function(start, start + size, name, source if is_local else b"")

    def _frames(self) -> Iterator[Function]:
        if self._elf.get_section_by_name(".eh_frame") is None:
            raise UnmappableError("it has neither symbols nor unwinding tables")
        for entry in self._elf.get_dwarf_info(False, False).EH_CFI_entries():
            if isinstance(entry, FDE) and entry["address_range"]:
                start = entry["initial_location"]
                yield Function(start, start + entry["address_range"])


@contextmanager
def open_binary(path: Path) -> Iterator[Binary]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise UnmappableError(error.strerror) from error
    with file:
        try:
            elf = ELFFile(file)
            if elf["e_machine"] != "EM_X86_64" or elf.elfclass != 64:
                raise UnmappableError("it is not x86-64 code")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield Binary(elf, data)
        except (ELFError, DWARFError) as error:
            raise UnmappableError(f"it is not a sound ELF file ({error})") from error
