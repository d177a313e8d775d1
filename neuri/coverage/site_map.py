"""The sites of one shared object, mapped once and then read from a cache."""

import mmap
import os
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neuri.coverage import edges, mapper, sancov
from neuri.coverage.elf import Binary, UnmappableError, open_binary
from neuri.coverage.llvm import split_off_llvm
from neuri.coverage.mapper import Progress, Sites
from neuri.errors import UserError
from neuri.files.locks import lock_if_supported
from neuri.files.whole import write_cached

# The number of sites and a checksum, which starts from 1 so that a file of zeros fails it. Then
# their addresses, and then their first bytes.
_HEADER = struct.Struct("<II")


class Layer(StrEnum):
    """A file has one map for each layer. The value is the suffix of the map's file name."""

    OWN = ""
    LLVM = "-llvm"  # The sites of an LLVM inside it.
    EDGES = "-edges"


@dataclass(frozen=True, eq=False)
class SiteMap:
    path: Path
    identity: str
    addresses: Sites  # As linked, ascending.
    first_bytes: NDArray[np.uint8]
    layer: Layer = Layer.OWN

    def __len__(self) -> int:
        return len(self.addresses)

    def stored_at(self) -> tuple[Path, int]:
        """The cache's file, and the offset in it of the addresses, which the bytes follow."""
        return _cached(self.identity), _HEADER.size


def cache_folder() -> Path:
    """This user's cache. In a folder that several can write to, each has a part of their own."""
    folder = Path(
        os.environ.get("NEURI_CACHE")
        or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "neuri")
    ).absolute()
    is_anothers = os.access(folder, os.W_OK) and folder.stat().st_uid != os.geteuid()
    return folder / f"user-{os.geteuid()}" if is_anothers else folder


def _cached(identity: str) -> Path:
    return cache_folder() / "sites" / identity


def load_map(path: Path, progress: Progress | None = None, layer: Layer = Layer.OWN) -> SiteMap:
    """Raises UnmappableError. `progress` is called only if the file has to be mapped."""
    report = progress or (lambda path, share: None)
    with open_binary(path) as binary:
        identity = f"{binary.identity()}-v{mapper.VERSION}{layer}"
        cached = _cached(identity)
        try:
            arrays = _read(cached)
            if arrays is None:
                report(path, 0.0)
                cached.parent.mkdir(parents=True, exist_ok=True)
                # A second process waits here, and then reads the map that the first one made.
                with cached.with_suffix(".lock").open("w") as lock:
                    lock_if_supported(lock)
                    arrays = _read(cached)
                    if arrays is None:
                        arrays = _map(binary, layer, lambda share: report(path, share))
                        _write(cached, *arrays)
        except OSError as error:
            raise UserError(
                f"cannot keep the map of {path.name} in {cached.parent}: {error.strerror}. "
                "Set NEURI_CACHE to a folder that you can write to."
            ) from error
    return SiteMap(path, identity, *arrays, layer)


def _map(
    binary: Binary, layer: Layer, report: Callable[[float], None]
) -> tuple[Sites, NDArray[np.uint8]]:
    instrumented = sancov.instrumentation(binary) is not None
    functions = binary.functions(plain_too=instrumented) or binary.functions(plain_too=True)
    if not functions:
        raise UnmappableError("it has no functions")
    if functions[-1].end >= 1 << 32:
        raise UnmappableError("its code lies beyond 4 GB")
    functions = split_off_llvm(functions)[layer is Layer.LLVM]
    if layer is Layer.EDGES:  # The sites of an instrumented build are edges already.
        return edges.find_edges(binary, [] if instrumented else functions, report)
    return (sancov.find_edges if instrumented else mapper.find_sites)(binary, functions, report)


def _read(cached: Path) -> tuple[Sites, NDArray[np.uint8]] | None:
    """None if the file is missing or damaged."""
    if not cached.is_file() or cached.stat().st_size < _HEADER.size:
        return None
    with cached.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    count, checksum = _HEADER.unpack_from(data)
    body = memoryview(data)[_HEADER.size :]
    if len(body) != 5 * count or zlib.crc32(body, 1) != checksum:
        return None
    return np.frombuffer(body, np.uint32, count), np.frombuffer(body, np.uint8, count, 4 * count)


def _write(cached: Path, addresses: Sites, first_bytes: NDArray[np.uint8]) -> None:
    body = addresses.tobytes() + first_bytes.tobytes()
    write_cached(cached, _HEADER.pack(len(addresses), zlib.crc32(body, 1)) + body)
