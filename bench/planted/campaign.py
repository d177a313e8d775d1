"""Runs one campaign on the planted target, and times what happens in CPU seconds."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.planted import faults, log
from neuri.process.procfs import tree_cpu_seconds

SITE = Path(__file__).parent / "site"
CHECKOUT = Path(__file__).parents[2]
_POLL_SECONDS = 0.5
# It runs in the checkout under test, so it uses only the API that every release has.
_FUZZ = """
import dataclasses, json, pathlib, sys
from neuri import api

folder, seed, strategy = pathlib.Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
summary = api.mutate(
    "corpus", target="torch.planted", out=folder / "campaign", jobs=1, seed=seed,
    time=float(sys.argv[4]), strategy=strategy, until=lambda _: (folder / "stop").exists(),
)
scripts = {each.id: str(each.reproducer) for each in api.findings(folder / "campaign")}
(folder / "result.json").write_text(json.dumps([dataclasses.asdict(summary), scripts]))
"""


@dataclass
class Campaign:
    """All times are CPU seconds since its start, and none is beyond its budget."""

    summary: dict[str, Any]  # neuri's own.
    events: list[log.Event]
    findings: list[tuple[float, str, Path]]  # The time, id and script of each.


def run(
    folder: Path, name: str, seconds: float, seed: int, strategy: str, checkout: Path
) -> Campaign:
    """`folder` is empty, and both paths are absolute.

    `seconds` is the campaign's time limit, and also the most CPU time that it gets.
    """
    (folder / "reached.log").touch()
    environment = {key: value for key, value in os.environ.items() if key != faults.ONLY} | {
        "PYTHONPATH": os.pathsep.join(map(str, [checkout, SITE, CHECKOUT])),
        faults.SET: name,
        log.FILE: str(folder / "reached.log"),
    }
    command = [sys.executable, "-c", _FUZZ, str(folder), str(seed), strategy, str(seconds)]
    clock, spent, appeared = [time.monotonic()], [0.0], {}
    with (
        open(folder / "output.txt", "w") as output,
        subprocess.Popen(
            command, cwd=checkout, env=environment, stdout=output, stderr=output
        ) as fuzzer,
    ):
        try:
            while spent[-1] < seconds and fuzzer.poll() is None:
                time.sleep(_POLL_SECONDS)
                spent.append(max(spent[-1], tree_cpu_seconds(fuzzer.pid)))
                clock.append(time.monotonic())
                for script in folder.glob("campaign/findings/*/repro.py"):
                    appeared.setdefault(script.parent.name, min(spent[-1], seconds))
        finally:
            (folder / "stop").touch()
    if fuzzer.returncode:
        said = (folder / "output.txt").read_text() if name == "open" else "(Its output is hidden.)"
        raise RuntimeError(f"the campaign ended with status {fuzzer.returncode}:\n{said}")
    summary, scripts = json.loads((folder / "result.json").read_text())
    events = [
        event._replace(time=min(float(np.interp(event.time, clock, spent)), seconds))
        for event in log.read(folder / "reached.log")
        if event.time <= clock[-1]
    ]
    findings = [(appeared[id], id, Path(path)) for id, path in scripts.items() if id in appeared]
    return Campaign(summary, events, sorted(findings))
