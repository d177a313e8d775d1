"""The function that each site of a map lies in. Made once, and then read from the cache."""

import io
import re
import zipfile
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuri.coverage.elf import Function, open_binary
from neuri.coverage.site_map import SiteMap
from neuri.files.whole import write_cached

_VERSION = 1  # Raise it with any change to what the table holds.
OTHER = "Other"

# The first mark found in a function's source file or mangled name decides. Searching all of the
# name puts a template with the code that instantiated it. Other files are one part each.
_PARTS = {
    "libtorch_cpu.so": {
        "at::native, AVX2 kernels": [".AVX2.cpp", "4AVX2"],
        "at::native, AVX-512 kernels": [".AVX512.cpp", "6AVX512"],
        "at::native, scalar kernels": [".DEFAULT.cpp", "7DEFAULT"],
        "Functionalization, torch.func": ["17functionalization", "9functorch"],
        "TorchScript and tracing": ["5torch3jit", "9TraceType"],
        "Autograd": ["5torch8autograd", "15ADInplaceOrView"],
        "at::native, general": ["2at6native"],
        "Other at and c10": ["2at", "3c10"],
    },
    "libtensorflow_cc.so.2": {
        "TFLite converter": ["3TFL", "6tflite", "4toco", "4odml"],
        "XLA and its HLO dialects": ["3xla", "4mhlo", "9stablehlo", "4chlo", "4vhlo"],
        "Grappler": ["8grappler"],
        "TensorFlow's MLIR dialects": ["4mlir"],
        "Kernels and Eigen": ["5Eigen", "OpKernel", "7functor"],
        "Other tensorflow and tsl": ["10tensorflow", "3tsl"],
    },
}
_NESTED = re.compile(rb"_ZZ*N[KVRO]*")
_STANDARD = re.compile(rb"_ZZ*N?[KVRO]*S[a-z]")
_LENGTH = re.compile(rb"\d+")
_INITIALISER = re.compile(rb"TORCH_LIBRARY|__static_initialization|_GLOBAL__sub_I|_global_var_init")


class FunctionTable(NamedTuple):
    """A *piece* is a function, or the cold part that the compiler moved out of one."""

    first_sites: NDArray[np.int64]  # Of each piece, as places in the map; ascending.
    owners: NDArray[np.int64]  # The function of each piece.
    # The rest is by function.
    sizes: NDArray[np.int64]  # In sites.
    addresses: NDArray[np.int64]
    names_at: NDArray[np.int64]  # Offsets in the file; 0 for a function without a name.
    initialisers: NDArray[np.bool_]  # Run while the file is loaded, and so never count.
    namespaces: NDArray[np.int64]
    parts: NDArray[np.int64]
    labels: NDArray[np.str_]  # What the numbers of namespaces and parts stand for.

    def tally(self, places: NDArray[np.integer]) -> NDArray[np.int64]:
        """How many of these places in the map each function has."""
        pieces = np.searchsorted(self.first_sites, places, "right") - 1
        return np.bincount(self.owners[pieces], minlength=len(self.sizes))


def function_table(site_map: SiteMap) -> FunctionTable:
    cached = site_map.stored_at()[0].with_suffix(f".functions{_VERSION}")
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(cached) as arrays:
        return FunctionTable(**arrays)
    table = _make(site_map)
    packed = io.BytesIO()
    np.savez(packed, **table._asdict())
    with suppress(OSError):  # Failing costs only time.
        write_cached(cached, packed.getvalue())
    return table


def _make(site_map: SiteMap) -> FunctionTable:
    with open_binary(site_map.path) as binary:
        pieces = binary.functions(plain_too=True)
    bounds = np.searchsorted(site_map.addresses, np.array([each[:2] for each in pieces], np.uint32))
    sizes = np.diff(bounds).ravel()
    kept = np.flatnonzero(sizes)
    functions, owners = _join_cold_parts([pieces[index] for index in kept.tolist()])
    parts = _PARTS.get(site_map.path.name, {})
    marks = {mark.encode(): name for name, marks in parts.items() for mark in marks}
    rest = OTHER if marks else site_map.path.name
    labels: dict[str, int] = {}

    def label(text: str) -> int:
        return labels.setdefault(text, len(labels))

    def part_of(function: Function) -> str:
        text = function.source + function.name
        return marks.get(next(filter(text.__contains__, marks), b""), rest)

    return FunctionTable(
        bounds[kept, 0],
        np.array(owners, np.int64),
        np.bincount(owners, sizes[kept]).astype(np.int64),
        np.array([each.start for each in functions], np.int64),
        np.array([each.name_at for each in functions], np.int64),
        np.array([bool(_INITIALISER.search(each.name)) for each in functions]),
        np.array([label(namespace_of(each.name)) for each in functions], np.int64),
        np.array([label(part_of(each)) for each in functions], np.int64),
        np.array(list(labels)),
    )


def _join_cold_parts(pieces: list[Function]) -> tuple[list[Function], list[int]]:
    """The functions, and the number of each piece's."""
    functions = [piece for piece in pieces if not piece.is_cold_part]
    by_name = {(each.name, each.source): number for number, each in enumerate(functions)}
    owners, warm = [], count()
    for piece in pieces:
        if piece.is_cold_part:
            # It is a local symbol, and so has a source, even where its function has none.
            name = piece.name.partition(b".cold")[0]
            owners.append(
                by_name.get((name, piece.source), by_name.get((name, b""), len(functions)))
            )
            functions += [piece] * (owners[-1] == len(functions))
        else:
            owners.append(next(warm))
    return functions, owners


def scopes_of(name: bytes) -> tuple[list[str], int]:
    """The plain identifiers that a mangled, nested name starts with, and where they end."""
    scopes = []
    end = nested.end() if (nested := _NESTED.match(name)) else len(name)
    while length := _LENGTH.match(name, end):
        end = length.end() + int(length[0])
        scopes.append(name[length.end() : end].decode(errors="replace"))
    return scopes, end


def namespace_of(name: bytes) -> str:
    """Its outermost two. A mangled name does not tell namespaces from classes, but capitals do."""
    if _STANDARD.match(name):
        return "std"
    scopes, end = scopes_of(name)
    if not scopes:
        return "(global)"
    if scopes[0].startswith("_GLOBAL__N"):
        return "(anonymous)"
    # MLIR's dialects are in capitals: TF, TFL.
    is_nested = len(scopes) > 2 or (len(scopes) == 2 and name[end : end + 1] == b"L")
    if is_nested and (scopes[1][0].islower() or scopes[1].isupper()) and scopes[1][0] != "_":
        return "::".join(scopes[:2])
    return scopes[0]
