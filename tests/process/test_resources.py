"""The default of `--jobs`, in control groups that are laid out as the kernel shows them."""

import os

import pytest

from neuri.fuzz.settings import usable_jobs
from neuri.libraries.registry import registered
from neuri.process import resources
from tests.fake_library import FakeLibrary

GIB = 1 << 30
V2 = "30 25 0:26 / {}/v2 rw shared:4 - cgroup2 cgroup2 rw"
V1 = """31 25 0:27 /docker/abc {0}/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct
32 25 0:28 /docker/abc {0}/memory ro - cgroup cgroup rw,memory"""
IN_V1 = "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/"
PERIOD = {"cpu,cpuacct/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("groups", "mounts", "files", "jobs"),
    [
        ("", "", {}, 64),
        ("0::/", V2, {"v2/cpu.max": "max 100000", "v2/memory.max": "max"}, 64),
        ("0::/", V2, {"v2/cpu.max": "400000 100000"}, 4),
        ("0::/", V2, {"v2/cpu.max": "50000 100000"}, 1),
        ("0::/", V2, {"v2/cpu.max": "800000 100000", "v2/memory.max": 7 * GIB}, 3),
        ("0::/", V2, {"v2/memory.high": 4 * GIB}, 2),
        ("0::/", V2, {"v2/memory.max": GIB}, 1),
        ("0::/job/step", V2, {"v2/job/step/memory.max": "max", "v2/job/memory.max": 10 * GIB}, 5),
        ("0::/job", V2, {"v2/other/memory.max": GIB}, 64),
        (IN_V1, V1, {"cpu,cpuacct/cpu.cfs_quota_us": 250000, **PERIOD}, 3),
        (IN_V1, V1, {"cpu,cpuacct/cpu.cfs_quota_us": -1, **PERIOD}, 64),
        (IN_V1, V1, {"memory/memory.limit_in_bytes": 12 * GIB}, 6),
        (IN_V1, V1, {"memory/memory.limit_in_bytes": 9223372036854771712}, 64),
    ],
)
def test_jobs_fit_the_limits_of_the_container(groups, mounts, files, jobs, tmp_path, monkeypatch):
    for name, text in {"cgroup": groups, "mountinfo": mounts.format(tmp_path), **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n".lstrip())
    monkeypatch.setattr(resources, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 512, "SC_PAGE_SIZE": GIB}.get)
    with registered(FakeLibrary()):
        assert usable_jobs(["fake.eager"]) == jobs
