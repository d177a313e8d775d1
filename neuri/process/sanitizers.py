"""Settings that make a sanitizer's report end its process, and what such a report says."""

import os
import re
from typing import NamedTuple

_ENDING = "halt_on_error=1:abort_on_error=1"
# Python and uninstrumented code trip these checks, so they are off. If the allocator may return
# null, a library refuses a huge tensor as it does without the sanitizer.
_ADDRESS = (
    "detect_leaks=0:alloc_dealloc_mismatch=0:new_delete_type_mismatch=0:detect_odr_violation=0:"
    "detect_container_overflow=0:allocator_may_return_null=1:print_legend=0"
)
# A worker's stack is named by its own crash handler, seconds sooner, and only the tail of its
# output is kept. The default quarantine alone would get it recycled for its growth.
_IN_WORKERS = "symbolize=0:stack_trace_format=#%n"
_ADDRESS_IN_WORKERS = "malloc_context_size=0:quarantine_size_mb=32"

RUNTIME_FILES = ("libasan", "libubsan", "libclang_rt.")

_REPORT = re.compile(
    r"^(?:==\d+==ERROR: AddressSanitizer:? (?P<error>.*)\n(?:(?P<access>READ|WRITE) of size)?"
    r"|(?P<place>\S+): runtime error: (?P<undefined>.*))",
    re.MULTILINE,
)
_EXCERPT_LINES = 10
_OUT_OF_MEMORY = re.compile(r"allocat(e|or|ion size)|out[ -]of[ -]memory|calloc parameters")


class Report(NamedTuple):
    headline: str  # Such as "AddressSanitizer: heap-buffer-overflow (write)".
    place: str = ""  # A file and a line, which only UBSan knows without symbols.
    out_of_memory: bool = False


def options(for_people: bool = False) -> dict[str, str]:
    """Variables for a process that may have a sanitizer. The user's own options win."""
    ours = {"ASAN_OPTIONS": [_ENDING, _ADDRESS], "UBSAN_OPTIONS": [_ENDING]}
    if for_people:
        ours["UBSAN_OPTIONS"].append("print_stacktrace=1")
    else:
        ours["ASAN_OPTIONS"] += [_IN_WORKERS, _ADDRESS_IN_WORKERS]
        ours["UBSAN_OPTIONS"].append(_IN_WORKERS)
    joined = {name: ":".join(parts) for name, parts in ours.items()}
    # A worker's own servers inherit what it was given.
    users = {name: os.environ.get(name, "").removeprefix(text) for name, text in joined.items()}
    return {name: f"{text}:{users[name].lstrip(':')}".rstrip(":") for name, text in joined.items()}


def read_report(output: str) -> Report | None:
    """The last report in a process's output."""
    found = [*_REPORT.finditer(output)]
    if not found:
        return None
    last = found[-1]
    if last["undefined"]:
        place = ":".join(os.path.basename(last["place"]).split(":")[:2])
        return Report(f"UndefinedBehaviorSanitizer: {last['undefined']}", place)
    error = re.split(r":| on (?:unknown )?address| \(", last["error"])[0]
    access = f" ({last['access'].lower()})" if last["access"] else ""
    return Report(f"AddressSanitizer: {error}{access}", "", bool(_OUT_OF_MEMORY.search(error)))


def is_report(message: str) -> bool:
    return message.startswith(("AddressSanitizer: ", "UndefinedBehaviorSanitizer: "))


def excerpt(output: str) -> str | None:
    """The start of the report in a process's output, which says more than its end."""
    found = _REPORT.search(output)
    return "\n".join(output[found.start() :].splitlines()[:_EXCERPT_LINES]) if found else None
