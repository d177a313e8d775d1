"""How resuming and `neuri status` grow with the corpus.

    python bench/large_corpus.py [SIZE ...]

The entries are generated graphs of one to five nodes, each with two sites that are made up. A
campaign has resumed when it has run a new graph; time and memory are those of all its processes.
"""

import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from neuri._core import Generator
from neuri.process import procfs
from neuri.rules import load_rules
from neuri.store import Entry, Store

_NEURI = [sys.executable, "-m", "neuri"]


def _fill(out: Path, size: int, generator: Generator) -> None:
    with Store(out, write=True) as store:
        count = len(store.entries.sites("torch.eager"))
        while count < size:
            entry = Entry("torch.eager", generator.generate(1 + count % 5), "generate", 1e-3)
            count += store.entries.add(entry, np.array([8 * count, 8 * count + 1], np.uint32))
        # So that the campaign goes straight to fuzzing.
        store.put("library torch", store.get("library torch", {}) | {"cull_at": 2 * size})
        store.commit(store.status())


def _runs(out: Path) -> int:
    with Store(out) as store:
        return store.status().tally.runs


def _measure(out: Path) -> str:
    before, start = _runs(out), time.monotonic()
    options = ["--out", str(out), "--target", "torch.eager", "--jobs", "1"]
    with subprocess.Popen([*_NEURI, "mutate", *options], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and _runs(out) == before:
            time.sleep(0.2)
        wall, cpu = time.monotonic() - start, procfs.tree_cpu_seconds(process.pid)
        sizes = [
            int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0])
            for pid in [process.pid, *procfs.descendants(process.pid)]
        ]
        process.send_signal(signal.SIGINT)
    used, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    subprocess.run([*_NEURI, "status", str(out)], stdout=subprocess.DEVNULL, check=True)
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    status = f"status {time.monotonic() - start:.2f} s ({used:.2f} of CPU)"
    return f"resumed in {wall:.1f} s ({cpu:.1f} of CPU), {sum(sizes) >> 10} MiB, {status}"


def main() -> None:
    generator = Generator(load_rules("torch"), 1)
    with tempfile.TemporaryDirectory() as folder:
        for size in map(int, sys.argv[1:] or (0, 20_000, 100_000, 200_000)):
            _fill(Path(folder), size, generator)
            print(f"{size:>8,} entries: {_measure(Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
