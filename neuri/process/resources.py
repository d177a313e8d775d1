"""The cores and memory that this process may use, within its container's or batch job's limits."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

_PROCESS = Path("/proc/self")


def usable_cores() -> int:
    limits = [len(os.sched_getaffinity(0))]
    for group in _control_groups("cpu"):
        # cgroup v2 has one file for the CPU time allowed and its period, and v1 has two.
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min(limits)


def usable_memory() -> int:
    """In bytes."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _control_groups("memory"):
        limits += _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes")
    return min(limits)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, whose limits all apply."""
    groups = {}
    for line in _read(_PROCESS / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(group)
    for line in _read(_PROCESS / "mountinfo").splitlines():
        mount, _, system = line.partition(" - ")
        root, place = mount.split()[3:5]
        own = groups.get(system.split()[0])
        # A container may see only its own part of the hierarchy, mounted as if it were the whole.
        if own and own.is_relative_to(root):
            inner = own.relative_to(root)
            yield from (place / each for each in (inner, *inner.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """Those in the files, without the "max" or -1 that means no limit."""
    return [int(word) for name in files for word in _read(group / name).split() if word.isdigit()]


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:  # Each version of cgroups has only its own files, and a sandbox may have none.
        return ""
