"""Eager tests per second with one worker, with two, and on two Ray nodes of one core each.

    python -m bench.scaling [SECONDS] [ROUNDS]

It needs an idle machine. Each side resumes a copy of one warmed-up campaign, and is timed from when
all its workers run. Triage is left in, as in any campaign. The cores of a virtual machine may slow
each other, so a plain loop is timed too, alone and in two processes.
"""

import multiprocessing
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from neuri.cluster.launch import launch
from neuri.fuzz.opening import Audience
from neuri.fuzz.settings import Settings, compile_cache
from neuri.store import Status
from tests.cluster.two_nodes import two_nodes

_SETTLING_SECONDS = 8


@dataclass
class _Stopwatch(Audience):
    seconds: float
    marks: list[tuple[float, int]] = field(default_factory=list)

    def begin(self, status: Status) -> None:
        self._before = status.tally.runs

    def update(self, status: Status) -> None:
        if status.tally.runs > self._before:
            self.marks.append((time.monotonic(), status.tally.runs))
            elapsed = self.marks[-1][0] - self.marks[0][0]
            self.wants_to_stop = elapsed > _SETTLING_SECONDS + self.seconds

    def warn(self, message: str) -> None:
        print(message, file=sys.stderr)

    def rate(self) -> float:
        timed = [mark for mark in self.marks if mark[0] > self.marks[0][0] + _SETTLING_SECONDS]
        return (timed[-1][1] - timed[0][1]) / (timed[-1][0] - timed[0][0])


def _spin(seconds: float) -> int:
    end, rounds = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        rounds += len({number: str(number) for number in range(1000)})
    return rounds


def _plain_speed_up(seconds: float = 3) -> float:
    with multiprocessing.Pool(2) as pool:
        return sum(pool.map(_spin, [seconds] * 2, 1)) / _spin(seconds)


def main() -> None:
    seconds, rounds = (int(each) for each in [*sys.argv[1:], *["60", "3"][len(sys.argv) - 1 :]])
    rates: dict[str, list[float]] = {"one worker": [], "two workers": [], "two nodes": []}
    with tempfile.TemporaryDirectory() as folder:
        warm = Settings(Path(folder, "warm"), compile_cache(), targets=("torch.eager",), jobs=2)
        launch(warm, _Stopwatch(seconds))
        for seed in range(rounds):
            print(f"a plain loop: two run {_plain_speed_up():.2f} times one", flush=True)
            for side, measured in rates.items():
                out = Path(shutil.copytree(warm.out, Path(folder, f"{side} {seed}")))
                with ExitStack() as stack:
                    ray = stack.enter_context(two_nodes())[0] if side == "two nodes" else None
                    jobs = 2 if side == "two workers" else 1
                    stopwatch = _Stopwatch(seconds)
                    launch(replace(warm, out=out, jobs=jobs, seed=seed, ray=ray), stopwatch)
                measured.append(stopwatch.rate())
                print(f"{side}: {measured[-1]:,.0f} tests a second", flush=True)
    one, two, nodes = map(statistics.median, rates.values())
    print(f"Two workers: {two / one:.2f} times one. Two nodes: {nodes / two:.0%} of two workers.")


if __name__ == "__main__":
    main()
