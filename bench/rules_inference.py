"""Time and memory of a full inference. Run as `python bench/rules_inference.py NEW_DIR [JOBS]`."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from neuri.process import procfs


def proportional_size(pid):
    """In bytes, with each page that forks share divided among them."""
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss:"):
                return int(line.split()[1]) * 1024
    return 0


def main(folder, jobs="2"):
    command = [sys.executable, "-m", "neuri", "infer", "torch", "-o", folder, "--jobs", jobs]
    start, peak = time.monotonic(), 0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([*command, "--json"], stdout=output)
        while process.poll() is None:
            tree = {process.pid, *procfs.descendants(process.pid)}
            peak = max(peak, sum(map(proportional_size, tree)))
            time.sleep(3)
        if process.returncode:
            sys.exit(process.returncode)
        output.seek(0)
        summary = json.load(output)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{summary['entries']}, {summary['probes']:,} calls, {summary['resumed']} tasks resumed")
    print(f"{len(summary['findings'])} findings; cut short: {list(summary['problems'])}")
    print(f"wall clock: {(time.monotonic() - start) / 60:.1f} min with {jobs} jobs")
    print(f"CPU: {(usage.ru_utime + usage.ru_stime) / 60:.1f} min")
    print(f"peak memory of all processes: {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
