"""How soon a campaign runs its first mutant, how large its processes get, and how fast it stops.

python bench/campaign_costs.py [SECONDS]

The map of sites must be cached: run `neuri doctor` first.
"""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neuri._core import MUTATORS
from neuri.errors import UserError
from neuri.process import procfs
from neuri.store import Store


def has_run_a_mutant(out: Path) -> bool:
    try:
        with Store(out) as store:
            targets = store.status().targets.values()
    except UserError:
        return False
    return any(origin in MUTATORS for target in targets for origin in target.origins)


def main() -> None:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 120
    with tempfile.TemporaryDirectory() as out:
        command = f"-m neuri mutate --target torch.eager --jobs 1 --seed 1 --out {out}".split()
        start = time.monotonic()
        process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL)
        while not has_run_a_mutant(Path(out)):
            assert process.poll() is None
            time.sleep(0.1)
        print(f"first mutant, as `status` shows it: {time.monotonic() - start:.1f} s")
        largest = 0
        while time.monotonic() - start < seconds:
            largest = max(largest, *map(procfs.rss, procfs.descendants(process.pid)))
            time.sleep(0.5)
        print(f"largest process: {largest / 2**20:.0f} MiB resident, shared pages included")
        start = time.monotonic()
        process.send_signal(signal.SIGINT)
        process.wait()
        print(f"Ctrl-C to exit: {time.monotonic() - start:.1f} s")


if __name__ == "__main__":
    main()
