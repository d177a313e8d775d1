"""neuri's side of the comparison with bench/nnsmith_xla.py, on the same budget and meter.

    python bench/xla_coverage.py fuzz OUT 600    # Stops after so many CPU seconds, triage included.
    neuri cover --library tf --json -- python bench/xla_coverage.py replay OUT

The replay takes only what `tf.xla` kept, with the settings that the campaign gave each graph.
"""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

NEURI = [sys.executable, "-m", "neuri"]
TARGET = "tf.xla"


def fuzz(folder: str, budget: str) -> None:
    from neuri.process.procfs import tree_cpu_seconds

    options = ["--target", TARGET, "--jobs", "1", "--seed", "1", "--out", folder]
    with subprocess.Popen([*NEURI, "mutate", *options]) as campaign:
        while campaign.poll() is None and tree_cpu_seconds(campaign.pid) < float(budget):
            time.sleep(2)
        campaign.send_signal(signal.SIGINT)
    status = json.loads(subprocess.check_output([*NEURI, "status", folder, "--json"]))
    print(f"{status['sites']} sites by its own count, in {status['cpu_seconds']:.0f} CPU s")


def replay(folder: str) -> None:
    from neuri.fuzz.judged_loop import is_thorough
    from neuri.graph import read_graph
    from neuri.libraries.registry import library_of
    from neuri.oracle import Judge

    library = library_of(TARGET)
    judge = Judge(library, Path(folder), array_folders=[Path(folder, "arrays")])
    for graph in map(read_graph, sorted(Path(folder, "corpus", TARGET).rglob("*.graph"))):
        judge.judge(TARGET, [graph], quick=not is_thorough(library.targets[TARGET], [graph]))


if __name__ == "__main__":
    {"fuzz": fuzz, "replay": replay}[sys.argv[1]](*sys.argv[2:])
