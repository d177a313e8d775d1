"""Runs a short `--target torch` campaign on each supported version of torch, and under conda.

    python bench/versions.py [--folder DIR] [NAME...]

It fails unless every target tests graphs, coverage is recorded, and no bug of ours is met. The
environments take about 15 GB, and are kept for the next run. They hold only the dependencies, and
run this checkout with the extensions that are built in it. conda-forge's needs `micromamba`.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from neuri.coverage.site_map import cache_folder
from neuri.errors import UserError
from neuri.libraries.torch import TorchLibrary
from neuri.store import Status, Store

ROOT = Path(__file__).resolve().parents[1]
TARGETS = [target.name for target in TorchLibrary().own_targets()]
# Graphs that a target must test. The campaign is stopped once all have, and `torch.aoti` gets only
# one in three minutes.
ENOUGH = 1
TIME_LIMIT = "15m"
POLL_SECONDS = 3


class Environment(NamedTuple):
    torch: str
    conda: bool = False


ENVIRONMENTS = {
    "torch-2.9.1": Environment("2.9.1"),
    "torch-2.13.0": Environment("2.13.0"),
    "torch-2.14.1": Environment("2.14.1"),
    "conda-forge": Environment("2.13.0", conda=True),
}


def install(environment: Environment, home: Path) -> Path:
    """Makes the environment, or brings it up to date. Returns its Python."""
    python = home / "bin" / "python"
    if not python.exists():
        if environment.conda:
            version = f"python={sys.version_info.major}.{sys.version_info.minor}"
            command = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(home)]
            command += ["--override-channels", "--channel", "conda-forge", version, "pip"]
        else:
            command = [sys.executable, "-m", "venv", str(home)]
        subprocess.run(command, check=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["torch"], *extras["onnx"], *extras["openvino"]]
    pip = [python, "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, f"torch=={environment.torch}", *wanted], check=True)
    return python


def status_of(out: Path) -> Status:
    with suppress(UserError), Store(out) as store:  # The campaign may not have started yet.
        return store.status()
    return Status()


def tested(status: Status) -> dict[str, int]:
    """How many graphs each target ran and passed. A compiler that fell back passes none."""
    return {
        name: status.targets[name].tally.valid if name in status.targets else 0 for name in TARGETS
    }


def run_campaign(python: Path, out: Path) -> int:
    shutil.rmtree(out, ignore_errors=True)
    command = [python, "-m", "neuri", "mutate", "--target", "torch", "--out", out]
    command += ["--jobs", "1", "--seed", "1", "--time", TIME_LIMIT]
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, env=variables, stdout=sys.stderr) as campaign:
        while campaign.poll() is None and min(tested(status_of(out)).values()) < ENOUGH:
            time.sleep(POLL_SECONDS)
        campaign.send_signal(signal.SIGINT)
    return campaign.returncode


def problems(exit_status: int, status: Status, out: Path) -> list[str]:
    found = [f"{name} tested {n} graphs" for name, n in tested(status).items() if n < ENOUGH]
    if exit_status:
        found.append(f"the campaign exited with {exit_status}")
    if not (status.sites and status.arcs):
        found.append(f"it reached {status.sites} sites and {status.arcs} arcs")
    if status.tally.bugs or any(out.glob("bugs/*")):
        found.append(f"it met a bug of ours; see {out / 'bugs'}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(ENVIRONMENTS))
    parser.add_argument("--folder", type=Path, default=cache_folder() / "versions")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - ENVIRONMENTS.keys():
        parser.error(f"unknown environment {min(unknown)}")
    rows = [["Environment", *TARGETS, "Sites", "Seconds", "Result"]]
    rows.append(["---"] * len(rows[0]))
    failed = False
    for name in arguments.names or ENVIRONMENTS:
        print(f"== {name}", file=sys.stderr)
        folder = arguments.folder.resolve()
        python, out = install(ENVIRONMENTS[name], folder / name), folder / "campaigns" / name
        exit_status = run_campaign(python, out)
        status = status_of(out)
        found = problems(exit_status, status, out)
        failed |= bool(found)
        counts = [*tested(status).values(), status.sites, round(status.seconds)]
        rows.append([name, *(f"{count:,}" for count in counts), "; ".join(found) or "ok"])
    print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
