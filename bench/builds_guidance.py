"""How many runs it takes to the hidden out-of-bounds write of the tests' custom operators.

Run it from the root of the checkout: python -m bench.builds_guidance [SEED ...]
"""

import sys
import tempfile
from pathlib import Path

from neuri.fuzz.settings import Strategy
from neuri.store import Status
from tests.builds.hunt import hunt

RUNS = 6000


def has_crashed(status: Status) -> bool:
    return status.tally.faults > 0


def main() -> None:
    for seed in map(int, sys.argv[1:] or "123"):
        for strategy in (Strategy.GUIDED, Strategy.BLIND):
            with tempfile.TemporaryDirectory() as folder:
                status, _ = hunt(Path(folder), strategy, seed, RUNS, has_crashed)
            print(
                f"seed {seed}, {strategy}: {'found within' if status.tally.faults else 'not in'} "
                f"{status.tally.runs:,} runs; {status.sites} sites, {status.cpu_seconds:.0f} CPU s",
                flush=True,
            )


if __name__ == "__main__":
    main()
