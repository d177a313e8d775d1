"""Five-node graphs that a target judges per CPU second of its own, in several checkouts of neuri.

    python bench/paired_rate.py tf.tflite . ../released [--seconds 100] [--seed 1]

Each checkout must be built. It runs `neuri mutate --strategy neuri --jobs 1` until the target has
had that many seconds. The graphs that the target refuses cost time, and are not counted.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neuri.errors import UserError
from neuri.store import Store, TargetStatus


def status_of(out: str, target: str) -> TargetStatus:
    try:
        with Store(Path(out)) as store:
            return store.status().targets.get(target, TargetStatus())
    except UserError:  # The campaign has not made its folder yet.
        return TargetStatus()


def measure(checkout: Path, target: str, seconds: float, seed: int) -> TargetStatus:
    with tempfile.TemporaryDirectory() as out:
        options = f"--target {target} --strategy neuri --jobs 1 --seed {seed} --out {out}"
        with subprocess.Popen(
            [sys.executable, "-m", "neuri", "mutate", *options.split()],
            cwd=checkout,
            env={**os.environ, "PYTHONPATH": str(checkout.resolve())},
            stdout=subprocess.DEVNULL,
        ) as campaign:
            while (status := status_of(out, target)).cpu_seconds < seconds:
                if campaign.poll() is not None:
                    sys.exit(f"the campaign in {checkout} ended with status {campaign.returncode}")
                time.sleep(1)
            campaign.send_signal(signal.SIGINT)
    return status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for checkout in options.checkouts:
        status = measure(checkout, options.target, options.seconds, options.seed)
        tally, seconds = status.tally, status.cpu_seconds
        judged = tally.valid + tally.faults
        print(
            f"{checkout}: {judged / seconds:.1f} a second "
            f"({judged} judged and {tally.unsupported} refused in {seconds:.1f} CPU s)"
        )


if __name__ == "__main__":
    main()
