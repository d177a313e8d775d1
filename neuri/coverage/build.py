"""How a shared object was instrumented, if at all."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from neuri.coverage import mapper
from neuri.coverage.elf import Binary, open_binary
from neuri.coverage.sancov import instrumentation
from neuri.coverage.site_map import cache_folder


class Build(NamedTuple):
    sancov: str | None  # The option of SanitizerCoverage.
    lines: Literal["gcov", "llvm"] | None
    relocates_counters: bool  # LLVM's can then be moved into a file while the process runs.


def build_of(path: Path) -> Build:
    """Cached, as it searches all the symbols. Raises UnmappableError."""
    with open_binary(path) as binary:
        cached = cache_folder() / "sites" / f"{binary.identity()}-v{mapper.VERSION}.build"
        with suppress(OSError, ValueError, TypeError):
            return Build(*json.loads(cached.read_bytes()))
        lines = _line_counters(binary)
        build = Build(instrumentation(binary), lines, lines == "llvm" and _relocates(binary))
    with suppress(OSError):  # Failing costs only time.
        cached.write_text(json.dumps(build))
    return build


def _line_counters(binary: Binary) -> Literal["gcov", "llvm"] | None:
    if binary.section("__llvm_covmap"):
        return "llvm"
    return "gcov" if binary.has_symbol(b"__gcov_master") else None


def _relocates(binary: Binary) -> bool:
    """The runtime's own bias is an alias of its default. Relocating code defines another."""
    bias = binary.addresses_of(b"__llvm_profile_counter_bias")
    return bool(bias - binary.addresses_of(b"__llvm_profile_counter_bias_default"))
