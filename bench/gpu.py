"""The whole check of a machine with a GPU, in under eight minutes.

python bench/gpu.py OUT [SECONDS]

It runs the tests of `make test-gpu` and three campaigns with `--device cuda`, all at once, so it
wants about 16 cores. OUT gets the campaign folders and the logs. The exit status is 1 if a test
failed, or a campaign failed, tested nothing or met a bug of ours.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from neuri.fuzz.opening import numbering_of
from neuri.libraries import registry

# Each target, with its share of the cores.
CAMPAIGNS = {"torch.eager": 0.25, "torch.inductor": 0.35, "keras": 0.2}
NEURI = [sys.executable, "-m", "neuri"]
LIMIT_SECONDS = 450


def start(command: list[str], log: Path) -> subprocess.Popen:
    with log.open("w") as file:
        return subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT)


def ask(command: str, folder: Path):
    return json.loads(subprocess.check_output([*NEURI, command, str(folder), "--json"]))


def gpu_memory_by_process() -> list[int]:
    query = ["nvidia-smi", "--query-compute-apps=used_memory", "--format=csv,noheader,nounits"]
    return [int(each) for each in subprocess.check_output(query).split() if each.isdigit()]


def summarise(target: str, folder: Path) -> bool:
    """Prints a campaign's figures, and says whether it was healthy."""
    status = ask("status", folder)
    own = status["targets"][target]
    bugs = len(list(folder.glob("bugs/*")))
    print(
        f"{target}: {own['runs']:,} tests ({own['valid']:,} valid) in {status['seconds']:.0f} s, "
        f"{own['runs'] / max(own['cpu_seconds'], 1):.1f} a CPU second of its own; "
        f"{status['kernels']:,} kernels, {status['sites']:,} sites, {status['arcs']:,} arcs; "
        f"{status['findings']} findings, {status['pending']} suspects left, {bugs} files in bugs/"
    )
    for finding in ask("findings", folder):
        print(f"  {finding['id']}  {finding['title']}")
    return own["valid"] > 0 and status["kernels"] > 0 and not bugs


def main() -> None:
    began = time.monotonic()
    out, seconds = Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else "300"
    out.mkdir(parents=True, exist_ok=True)
    libraries = {each.name: each for each in registry.libraries() if each.version()}
    targets = [name for name in CAMPAIGNS if name.partition(".")[0] in libraries]
    # Mapped first, so that no campaign spends its time waiting for another's map.
    numbering_of(libraries["torch"].set_up_for(["torch.eager"], "cuda"))

    tests = [sys.executable, "-m", "pytest", "-m", "gpu", "-n", "3", "tests/gpu"]
    running = {"tests": start(tests, out / "tests.log")}
    for target in targets:
        jobs = max(1, round(CAMPAIGNS[target] * len(os.sched_getaffinity(0))))
        options = f"--target {target} --device cuda --jobs {jobs} --time {seconds} --seed 1"
        command = [*NEURI, "mutate", *options.split(), "--out", str(out / target)]
        running[target] = start(command, out / f"{target}.log")

    fullest: list[int] = []
    while any(each.poll() is None for each in running.values()):
        fullest = max(fullest, gpu_memory_by_process(), key=sum)
        time.sleep(2)
        if time.monotonic() - began > LIMIT_SECONDS:
            for each in running.values():
                each.terminate()

    print((out / "tests.log").read_text().strip().rpartition("\n")[2])
    healthy = [not running[name].returncode and summarise(name, out / name) for name in targets]
    print(
        f"At the fullest, {len(fullest)} processes held {sum(fullest):,} MiB of the GPU, and the "
        f"largest {max(fullest, default=0):,}. It all took {time.monotonic() - began:.0f} s."
    )
    sys.exit(running["tests"].returncode != 0 or not all(healthy))


if __name__ == "__main__":
    main()
