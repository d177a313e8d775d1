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
from elftools.common.utils import struct_parse
from elftools.dwarf.callframe import FDE
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from numpy.typing import ArrayLike, NDArray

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
    name_at: int = 0  # The name's offset in the file.

    @property
    def is_cold_part(self) -> bool:
        """Whether these are the rarely run blocks that the compiler moved out of a function."""
        return b".cold" in self.name


class Binary:
    def __init__(self, elf: ELFFile, data: mmap.mmap) -> None:
        self._elf = elf
        self._data = data
        # Not `iter_segments`, which reads all the sections, and a framework has thousands.
        size = elf["e_phentsize"]
        starts = (elf["e_phoff"] + number * size for number in range(elf.num_segments()))
        self._headers = [struct_parse(elf.structs.Elf_Phdr, elf.stream, at) for at in starts]
        self._segments = [
            (header["p_vaddr"], header["p_filesz"], header["p_offset"])
            for header in self._headers
            if header["p_type"] == "PT_LOAD"
        ]

    def identity(self) -> str:
        """The build id and the size: stripping keeps the id, and changes the sites."""
        notes = (n for n, header in enumerate(self._headers) if header["p_type"] == "PT_NOTE")
        for segment in map(self._elf.get_segment, notes):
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

    def section(self, name: str) -> range:
        """Its linked addresses; none if there is no such section."""
        found = self._elf.get_section_by_name(name)
        return range(found["sh_addr"], found["sh_addr"] + found["sh_size"]) if found else range(0)

    def has_symbol(self, name: bytes) -> bool:
        return any(len(self._named(table, name)[0]) for table in (".dynsym", ".symtab"))

    def addresses_of(self, name: bytes) -> set[int]:
        """Where the file defines the symbol."""
        rows = np.concatenate([self._named(table, name)[1] for table in (".dynsym", ".symtab")])
        return set(rows["start"][rows["section"] != 0].tolist())

    def slots_of(self, name: bytes) -> list[int]:
        """Where the loader puts the symbol's address."""
        return list(self._relocations(self._named(".dynsym", name)[0])[:, 0].tolist())

    def references(self, prefix: bytes) -> dict[int, bytes]:
        """Each address by which code can reach a symbol whose name begins so, with that name."""
        found: dict[int, bytes] = {}
        for table in (".symtab", ".dynsym"):
            rows, names = self._table(table)
            starts = (names.start + offset for offset in rows["name"].tolist())
            named = {
                number: self._data[at : self._data.find(b"\0", at)]
                for number, at in enumerate(starts)
                if self._data[at : at + len(prefix)] == prefix
            }
            found |= {
                int(rows["start"][n]): name for n, name in named.items() if rows["section"][n]
            }
        for slot, info, _ in self._relocations(list(named)).tolist():
            found[slot] = named[info >> 32]
        return found

    def _relocations(self, numbers: ArrayLike) -> NDArray[np.uint64]:
        """The rows that name these dynamic symbols."""
        tables = [np.zeros((0, 3), np.uint64)]
        for index, section in enumerate(self._elf.iter_sections() if np.size(numbers) else ()):
            if section.name in (".rela.plt", ".rela.dyn"):
                rows = np.frombuffer(self._section(index), "<u8").reshape(-1, 3)
                tables.append(rows[np.isin(rows[:, 1] >> 32, numbers)])
        return np.concatenate(tables)

    def functions(self, plain_too: bool = False) -> list[Function]:
        """The functions to be covered, ascending and disjoint.

        Those with plain C names may be assembly, which may keep data among its code.
        """
        named = self._elf.get_section_by_name(".symtab") is not None
        code = [
            range(section["sh_addr"], section["sh_addr"] + section["sh_size"] + 1)
            for section in self._elf.iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR and not section.name.startswith(".plt")
        ]
        functions: list[Function] = []
        for function in sorted(self._symbols(plain_too) if named else self._frames()):
            if functions and function.start < functions[-1].end:
                continue  # An alias.
            if any(function.start in section and function.end in section for section in code):
                functions.append(function)
        return functions

    def _section(self, index: int) -> bytes:
        header = self._elf.get_section(index)
        return self._data[header["sh_offset"] : header["sh_offset"] + header["sh_size"]]

    def _table(self, name: str) -> tuple[NDArray[np.void], range]:
        """The rows of a table of symbols, and where their names lie in the file."""
        index = self._elf.get_section_index(name)
        if index is None:
            return np.zeros(0, _SYMBOL), range(0)
        names = self._elf.get_section(self._elf.get_section(index)["sh_link"])
        span = range(names["sh_offset"], names["sh_offset"] + names["sh_size"])
        return np.frombuffer(self._section(index), _SYMBOL), span

    def _named(self, table: str, name: bytes) -> tuple[NDArray[np.intp], NDArray[np.void]]:
        """The numbers and the rows of the symbols with this name."""
        rows, names = self._table(table)
        offsets, found = [], names.start - 1
        while (found := self._data.find(name + b"\0", found + 1, names.stop)) >= 0:
            offsets.append(found - names.start)
        numbers = np.flatnonzero(np.isin(rows["name"], offsets))
        return numbers, rows[numbers]

    def _symbols(self, plain_too: bool) -> Iterator[Function]:
        table, names = self._table(".symtab")
        table = table[np.isin(table["info"] & 15, (_FUNCTION, _FILE))]
        prefix, source = b"" if plain_too else b"_Z", b""
        for offset, info, _, section, start, size in table.tolist():
            at = names.start + offset
            name = self._data[at : self._data.find(b"\0", at)]
            if info & 15 == _FILE:
                source = name
            elif size and section and name.startswith(prefix) and not _VENDORED.search(name):
                is_local = info >> 4 == 0
                yield Function(start, start + size, name, source if is_local else b"", at)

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
