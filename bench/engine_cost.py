"""What the engine itself costs for each five-node graph of a running campaign.

    python -m bench.engine_cost [SECONDS [SEED]]

That is the CPU time of the fast loop and the coordinator, less the time inside PyTorch's operators,
layers and backward pass. Every graph is new, and so are its inputs. The first half of the run is
left out, as nearly all of its graphs reach new sites.
"""

import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neuri.fuzz import coordinator, session
from neuri.fuzz.opening import Audience
from neuri.fuzz.settings import Settings, Strategy, compile_cache
from neuri.libraries import registry
from neuri.libraries.common.library import Backend
from neuri.libraries.torch import TorchLibrary
from neuri.store import Status


class TimedTorch(TorchLibrary):
    def __init__(self, clock: Path) -> None:
        super().__init__(["torch.eager"])
        self.clock = clock

    def set_up_for(self, *_: object) -> "TimedTorch":
        return self

    def load(self) -> Backend:
        backend = super().load()
        import torch

        from neuri.libraries.torch.adapter import calls

        total = memoryview(np.memmap(self.clock, np.float64))

        def timed(function: Callable[..., Any]) -> Callable[..., Any]:
            def call(*args: Any) -> Any:
                start = time.thread_time()
                try:
                    return function(*args)
                finally:
                    total[0] += time.thread_time() - start
                    total[1] += 1

            return call

        for name in ("invoke", "build_layer", "fit_layer"):
            setattr(calls, name, timed(getattr(calls, name)))
        torch.autograd.backward = timed(torch.autograd.backward)
        return backend


@dataclass
class _Marks(Audience):
    seconds: float
    clock: Path
    rows: list[tuple[float, ...]] = field(default_factory=list)

    def update(self, status: Status) -> None:
        self.rows.append((status.cpu_seconds, *np.fromfile(self.clock), status.tally.runs))
        self.wants_to_stop = status.cpu_seconds > self.seconds


def main() -> None:
    from bench.engine_cost import TimedTorch  # Under a name that a fork server can import.

    coordinator._TRIAGE_SHARE = session.SELF_CHECKS = 1e-9
    with tempfile.TemporaryDirectory() as folder:
        marks = _Marks(float(sys.argv[1]) if sys.argv[1:] else 600, Path(folder, "clock"))
        np.zeros(2).tofile(marks.clock)
        seed = int(sys.argv[2]) if sys.argv[2:] else 1
        out, targets = Path(folder, "out"), ("torch.eager",)
        with registry.registered(TimedTorch(marks.clock)):
            settings = Settings(
                out, compile_cache(), targets=targets, seed=seed, strategy=Strategy.NEURI
            )
            coordinator.run_campaign(settings, marks)
    whole, inside, calls, runs = np.subtract(marks.rows[-1], marks.rows[len(marks.rows) // 2])
    # The clock is a system call, and one of its two readings for each call falls on either side.
    reading = min(timeit.repeat(time.thread_time, number=10_000)) / 10_000
    whole, inside = whole - 2 * calls * reading, inside - calls * reading
    print(
        f"{runs:,.0f} graphs: {1e6 * (whole - inside) / runs:.0f} us each in the engine, "
        f"and {1e6 * inside / runs:.0f} in PyTorch"
    )


if __name__ == "__main__":
    main()
