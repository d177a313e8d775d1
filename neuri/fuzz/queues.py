"""How a campaign's time is shared. A queue is one loop's work on one target."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from neuri.fuzz.sources.base import Candidate
from neuri.fuzz.stats import Stats
from neuri.fuzz.workers import WorkerPool
from neuri.libraries.common.library import Library

# Of an eager target's time, the share for comparing it with itself. The rest is the fast loop.
SELF_CHECKS = 0.45
AIMED_SELF_CHECKS = 0.8  # The fast loop soon has all the sites of a few operators.
# If only compilers were asked for, the fast loop gets this much time for each unit of theirs.
_FEEDING = 0.04


@dataclass(eq=False)
class Queue:
    target: str
    pool: WorkerPool
    share: float
    judged: bool
    # False for a fast loop that only feeds the targets asked for: `--runs` does not count it.
    asked: bool = True
    cpu_seconds: float = 0.0  # In this run.
    spent: float = 0.0  # The same, or an estimate of it in a repeatable run.
    last_spent: float = 0.0  # What its last time slice added to `spent`.
    running: int = 0  # Time slices.
    idle_slices: int = 0  # Time slices in a row in which it found nothing to run.
    errors: int = 0  # Time slices in a row that a bug of ours ended.
    # The parts of batches that killed a worker.
    retries: deque[tuple[Candidate, ...]] = field(default_factory=deque)
    # Its corpus from an earlier build of the library, which is judged again first.
    backlog: deque[Candidate] = field(default_factory=deque)

    @property
    def stats(self) -> Stats:
        return self.pool.config.stats[self.target]

    @property
    def progress(self) -> float:
        """The queue with the least goes next."""
        return (self.spent + self.running * self.last_spent) / self.share


def split_time(libraries: Sequence[Library], asked: Iterable[str]) -> dict[str, float]:
    """Each target's share. The fast loop of each library always runs, as it feeds the others."""
    shares: dict[str, float] = {}
    for library in libraries:
        targets = library.targets
        chosen = [name for name in targets if name in asked] or list(targets)
        weights = {name: targets[name].tuning.weight for name in chosen}
        weights.setdefault(library.eager, _FEEDING * sum(weights.values()))
        total = sum(weights.values()) * len(libraries)
        shares.update({name: weights[name] / total for name in targets if name in weights})
    return shares
