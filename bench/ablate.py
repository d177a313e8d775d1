"""What a campaign finds without one of its sources or heuristics.

    python -m bench.ablate TARGET SECONDS SEED [NAME ...]

Each NAME is a source's class, such as Hazards, or a key of `SWITCHES`. All are left out at once.
SECONDS are the target's own CPU time, without start-up, and a compiler's last batch may overrun
them. Nothing is triaged, and eager mode is not compared with itself.
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from random import Random
from unittest import mock

import numpy as np

from neuri.fuzz import coordinator, session
from neuri.fuzz.heuristics.yields import Yields
from neuri.fuzz.opening import Audience
from neuri.fuzz.settings import Settings, Strategy, compile_cache
from neuri.fuzz.sources.base import Candidates, Source
from neuri.fuzz.strategies import SEARCHES, Weighted
from neuri.store import Status

_weights = Yields.weights


def _by_shares_alone(yields: Yields, groups: list, shares: list, steady: list) -> list[float]:
    with mock.patch("neuri.fuzz.heuristics.yields._relative", lambda *_: 1):
        return _weights(yields, groups, shares, steady)


# The function under `neuri.fuzz` that each heuristic acts through, and a neutral one in its place.
SWITCHES = {
    "buckets": ("heuristics.buckets.Buckets.accepts", lambda *_: True),
    "sweeps": ("heuristics.sweeps.sweep", lambda *_: iter(())),
    "shrinking": ("fast_loop.FastLoop._shrink", lambda _, find, sites: find.graph),
    "yields": ("heuristics.yields.Yields.weights", _by_shares_alone),
    "scheduler": ("heuristics.scheduler.Scheduler._weights", lambda self: np.ones(self._size)),
    "chain": ("heuristics.yields.Yields.scores", lambda _, mutators: [1] * len(mutators)),
    "rivals": ("chooser.Chooser._rivals", lambda *_: ()),
    "prefilter": ("chooser.Chooser._lead", lambda *_: None),
    "support": ("heuristics.support.Support.note", lambda *_: None),
    "rate-limits": ("heuristics.rate_limits.RateLimits.admit", lambda *_: True),
    "avoidance": ("loop.Loop.avoids", lambda *_: False),
}


class Silent(Source):
    origins = ()

    def candidates(self, random: Random) -> Candidates:
        return iter(())


@dataclass
class Switches:
    """Stands in a strategy for a source, since sources are made in the fork servers."""

    names: list[str]
    aims_at_faults = False
    suits = staticmethod(Source.suits)

    def __call__(self, context: object) -> Silent:
        for place, neutral in map(SWITCHES.get, self.names):
            mock.patch(f"neuri.fuzz.{place}", neutral).start()
        return Silent(context)


@dataclass
class _Budget(Audience):
    target: str
    seconds: float

    def update(self, status: Status) -> None:
        self.wants_to_stop = status.targets[self.target].cpu_seconds >= self.seconds


def main() -> None:
    from bench.ablate import Switches  # Under a name that a fork server can import.

    name, seconds, seed, *left_out = sys.argv[1:]
    sources = SEARCHES[Strategy.GUIDED].sources
    if unknown := set(left_out) - {*SWITCHES, *(each.source.__name__ for each in sources)}:
        sys.exit(f"not a source or a heuristic: {', '.join(unknown)}")
    kept = [each for each in sources if each.source.__name__ not in left_out]
    switches = Weighted(Switches([each for each in left_out if each in SWITCHES]))
    SEARCHES[Strategy.GUIDED] = SEARCHES[Strategy.GUIDED]._replace(sources=[*kept, switches])
    coordinator._TRIAGE_SHARE = coordinator._BACKLOG_SHARE = session.SELF_CHECKS = 1e-9
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(Path(folder, "out"), compile_cache(), targets=(name,), seed=int(seed))
        status = coordinator.run_campaign(settings, _Budget(name, float(seconds)))
    target = status.targets[name]
    print(
        f"{target.cpu_seconds:.0f} s: {status.sites:,} sites, {status.arcs:,} arcs, "
        f"{target.tally.tested:,} graphs tested, {target.tally.unsupported:,} unsupported, "
        f"{target.diversity['sequences']['covered']:,} sequences, {status.pending} suspects"
    )


if __name__ == "__main__":
    main()
