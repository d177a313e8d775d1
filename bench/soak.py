"""A long campaign under fire: does it lose anything, and do its memory and folder stay level?

    python bench/soak.py OUT [--minutes 60] [-- options of neuri-mutate]

A worker is killed every minute, and the coordinator five times.
"""

import argparse
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from neuri.process import procfs
from neuri.store import Store

_KILLS = 5
_SAMPLE_SECONDS = 5


def _pss(pid: int) -> int:
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss:"):
                return int(line.split()[1]) << 10
    return 0


def _about(pid: int) -> tuple[int, bytes]:
    """The parent and command line of a process that has not ended."""
    with suppress(OSError):
        parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        return parent, Path(f"/proc/{pid}/cmdline").read_bytes()
    return 0, b""


def _workers(coordinator: int) -> list[int]:
    """Below the coordinator are supervisors, below those fork servers, and below those workers."""
    about = {pid: _about(pid) for pid in procfs.descendants(coordinator)}
    level = {coordinator}
    for _ in range(3):
        level = {pid for pid, (parent, line) in about.items() if parent in level and line}
    return sorted(level)


def _shown(out: Path) -> dict[str, float]:
    with Store(out) as store:
        status = store.status()
    culled = sum(target.culled for target in status.targets.values())
    found = status.findings + status.fixed
    return {
        "runs": status.tally.runs,
        "kept": status.corpus + culled,
        "sites": status.sites + status.arcs,
        "findings": found,
        "cpu_seconds": status.cpu_seconds,
    }


def _losses(out: Path, shown: dict[str, float]) -> list[str]:
    losses = [f"{key} fell" for key, value in _shown(out).items() if value < shown[key]]
    with Store(out) as store:
        status = store.status()
        kept = [e for name in status.targets for e in store.entries.of(name, losses.append)]
        sites = {(each.entry.graph.library, site) for each in kept for site in each.sites.tolist()}
        scripts = [each for each in store.findings.all() if Path(each.reproducer).is_file()]
        counts = {
            "corpus": (len(kept), status.corpus),
            "sites": (len(sites), status.sites + status.arcs),
            "findings": (len(scripts), status.findings + status.fixed),
            "suspects": (len(list(store.suspects.pending(losses.append))), status.pending),
        }
    return losses + [f"{name}: {pair}" for name, pair in counts.items() if pair[0] != pair[1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    arguments, options = parser.parse_known_args()
    out, seconds = arguments.out, arguments.minutes * 60
    command = [sys.executable, "-m", "neuri", "mutate", "--out", str(out), "--jobs", "2"]
    start, shared_before = time.monotonic(), set(os.listdir("/dev/shm"))
    memory: list[tuple[float, int]] = []
    problems: list[str] = []
    workers_killed, speeds = 0, []
    for life in range(1, _KILLS + 2):
        process = subprocess.Popen([*command, *(each for each in options if each != "--")])
        while (now := time.monotonic() - start) < seconds * life / (_KILLS + 1):
            time.sleep(_SAMPLE_SECONDS * random.uniform(0.5, 1.5))
            if process.poll() is not None:
                sys.exit(f"the campaign ended by itself, with status {process.returncode}")
            memory.append((now, sum(map(_pss, [process.pid, *procfs.descendants(process.pid)]))))
            if now > 60 * (workers_killed + 0.5) and (workers := _workers(process.pid)):
                with suppress(ProcessLookupError):
                    os.kill(random.choice(workers), signal.SIGKILL)
                    workers_killed += 1
        shown, children = _shown(out), list(procfs.descendants(process.pid))
        process.send_signal(signal.SIGKILL if life <= _KILLS else signal.SIGINT)
        process.wait()
        problems += _losses(out, shown)
        time.sleep(3)
        problems += [f"orphan {pid}" for pid in children if _about(pid)[1]]
        speeds.append(shown)
        print(f"life {life}: {shown}; problems so far: {problems}", flush=True)
    quarters = [[size >> 20 for at, size in memory if 4 * at // seconds == n] for n in range(4)]
    result = {
        "problems": problems + sorted(set(os.listdir("/dev/shm")) - shared_before),
        "workers_killed": workers_killed,
        "mean_pss_mib_by_quarter": [round(statistics.mean(each)) for each in quarters],
        "peak_pss_mib_by_quarter": list(map(max, quarters)),
        "folder_mib": sum(path.lstat().st_blocks for path in out.rglob("*")) >> 11,
        "after_each_life": speeds,
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
