"""How many runs it takes to the hidden out-of-bounds write of the tests' custom operators.

Run it from the root of the checkout: python -m bench.builds_guidance [SEED ...]
"""

import sys
import tempfile
from pathlib import Path

from neuri.campaign.settings import Strategy
from tests.builds.hunt import RUNS, hunt


def main() -> None:
    for seed in map(int, sys.argv[1:] or "123"):
        for strategy in (Strategy.GUIDED, Strategy.BLIND):
            with tempfile.TemporaryDirectory() as folder:
                status, _ = hunt(
                    Path(folder), strategy, seed, RUNS, lambda now: now.tally.faults > 0
                )
            print(
                f"seed {seed}, {strategy}: {'found within' if status.tally.faults else 'not in'} "
                f"{status.tally.runs:,} runs; {status.sites} sites, {status.cpu_seconds:.0f} CPU s",
                flush=True,
            )


if __name__ == "__main__":
    main()
