"""A trial of one of our campaigns, scored by replaying what it kept."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from neuri.coverage import Numbering, Sites, SiteSet
from neuri.fuzz.coordinator import run_campaign
from neuri.fuzz.opening import Audience
from neuri.fuzz.settings import Settings
from neuri.graph import Graph
from neuri.libraries.common.library import Library
from neuri.measure.compare.folder import Terms
from neuri.measure.compare.meter import Meter, Trial
from neuri.measure.compare.sides import Side
from neuri.measure.cover.compiled import replay_compiled
from neuri.measure.cover.replay import replay
from neuri.store import Status
from neuri.store.changes import Change, Kept


@dataclass
class _Budget(Audience):
    """Notes when each graph was kept, and ends the campaign with its budget."""

    target: str
    budget: float
    edges: bool
    kept: dict[int, tuple[float, Graph]] = field(default_factory=dict)

    def exchange(self, changes: list[Change], status: Status) -> list[Change]:
        if not self.wants_to_stop:
            entries = (each.entry for each in changes if isinstance(each, Kept))
            for entry in (entry for entry in entries if entry.target == self.target):
                self.kept.setdefault(entry.graph.digest, (status.cpu_seconds, entry.graph))
        self.wants_to_stop |= status.cpu_seconds >= self.budget
        return []

    def numbering(self, library: Library) -> Numbering:
        return Numbering.of(library.native_files(), with_edges=self.edges)


def campaign_trial(meter: Meter, side: Side, seed: int, terms: Terms, out: Path) -> Trial:
    """The budget pays for all that a user's campaign does, start-up and triage included."""
    audience = _Budget(meter.target, terms.budget, side.edges)
    corpus, rules = (tuple(map(Path, paths)) for paths in (terms.corpus, terms.rules))
    with tempfile.TemporaryDirectory(prefix="neuri-compare-") as cache:
        settings = Settings(
            out, Path(cache), corpus, (meter.target,), seed=seed, rules=rules, **side.settings
        )
        status = run_campaign(settings, audience, audience.exchange)
    graphs = [graph for _, graph in audience.kept.values()]
    sites, growth = _replayed(meter, graphs, out / "arrays")
    curve = {
        seconds: count for (seconds, _), count in zip(audience.kept.values(), growth, strict=True)
    }
    tests = status.targets[meter.target].tally.runs
    return Trial(sites, list(curve.items()), status.cpu_seconds, tests)


def _replayed(meter: Meter, graphs: list[Graph], arrays: Path) -> tuple[Sites, list[int]]:
    """The sites of the graphs, and their number after each."""
    if meter.is_eager:
        result = replay(meter.library, meter.numbering, graphs, [arrays])
        return result.sites, result.growth
    growth: list[int] = []
    with tempfile.TemporaryDirectory(prefix="neuri-compare-") as scratch:
        seen = SiteSet.create(Path(scratch, "sites"), meter.numbering.native_sites)

        def advance(count: int) -> None:
            growth.extend([*(growth[-1:] or [0]) * (count - 1), len(seen)])

        library, numbering = meter.library, meter.numbering
        replay_compiled(library, meter.target, graphs, [arrays], seen, advance, numbering)
        return seen.sites(), growth
