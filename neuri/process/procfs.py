"""What /proc says about running processes. One that is gone has used nothing."""

import os
from collections import defaultdict
from dataclasses import dataclass

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
# Columns of /proc/PID/stat, counted from the one after the command's name.
_PARENT, _USER, _SYSTEM, _REAPED_SYSTEM = 1, 11, 12, 14
# Columns of /proc/PID/statm.
_RESIDENT, _DATA = 1, 5

# For counting time only. Whoever kills must not trust a pid that may have been reused.
_parents: dict[int, int] = {}


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    rss: int  # Bytes, pages shared with other processes included.


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read(4096)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def _stat(pid: int) -> list[bytes]:
    return _read(pid, "stat").rpartition(b")")[2].split()


def _seconds(pid: int, last_column: int) -> float:
    return sum(map(int, _stat(pid)[_USER : last_column + 1])) / _TICKS_PER_SECOND


def _size(pid: int, column: int) -> int:
    columns = _read(pid, "statm").split()
    return int(columns[column]) * _PAGE_BYTES if columns else 0


def rss(pid: int) -> int:
    return _size(pid, _RESIDENT)


def data_size(pid: int) -> int:
    return _size(pid, _DATA)


def descendants(root: int, parents: dict[int, int] | None = None) -> list[int]:
    """Parents come before children. Reads every process, as many kernels list no children.

    `parents` is kept up to date, and saves reading again a process whose parent still lives.
    """
    parents = {} if parents is None else parents
    living = {int(name) for name in os.listdir("/proc") if name.isdigit()}
    for pid in parents.copy().keys() - living:
        parents.pop(pid, None)
    children = defaultdict(list)
    for pid in sorted(living):
        parent = parents.get(pid)
        if parent not in living and (stat := _stat(pid)):
            parent = parents[pid] = int(stat[_PARENT])
        children[parent].append(pid)
    found = children.pop(root, [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def own_cpu_seconds(pid: int) -> float:
    return _seconds(pid, _SYSTEM)


def tree_cpu_seconds(root: int) -> float:
    """Of a process and its descendants, running or reaped."""
    # Parents first: a child that is reaped meanwhile is missed once, and never counted twice.
    return sum(_seconds(pid, _REAPED_SYSTEM) for pid in [root, *descendants(root, _parents)])
