"""How a campaign's time is shared. A lane is one kind of work on one target."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from neuri.fuzz.crew import Crew
from neuri.fuzz.ledger import Ledger
from neuri.fuzz.messages import Candidate
from neuri.libraries.common.library import Library

# Of an eager target's time, the share for comparing it with itself. The rest is the fast loop.
SELF_CHECKS = 0.15


@dataclass(eq=False)
class Lane:
    target: str
    crew: Crew
    share: float
    judged: bool
    # False for a fast loop that only feeds the targets asked for: `--runs` does not count it.
    asked: bool = True
    spent: float = 0.0  # CPU seconds in this run, or an estimate of them.
    usual_turn: float = 0.0  # The same, of its last turn.
    playing: int = 0
    idle_turns: int = 0  # In a row, in which it found nothing to run.
    errors: int = 0  # Turns in a row that a bug of ours ended.
    # The parts of batches that killed a worker.
    retries: deque[tuple[Candidate, ...]] = field(default_factory=deque)
    # Its corpus from an earlier build of the library, which is judged again first.
    backlog: deque[Candidate] = field(default_factory=deque)

    @property
    def ledger(self) -> Ledger:
        return self.crew.briefing.ledgers[self.target]

    @property
    def progress(self) -> float:
        """The lane with the least goes next."""
        return (self.spent + self.playing * self.usual_turn) / self.share


def split_time(libraries: Sequence[Library], asked: Iterable[str]) -> dict[str, float]:
    """Each target's share. The fast loop of each library always runs, as it feeds the others."""
    shares: dict[str, float] = {}
    for library in libraries:
        targets = library.targets
        chosen = [name for name in targets if name in asked] or list(targets)
        weights = {name: targets[name].weight for name in chosen}
        weights.setdefault(library.eager, _FEEDING * sum(weights.values()))
        total = sum(weights.values()) * len(libraries)
        shares.update({name: weights[name] / total for name in targets if name in weights})
    return shares


# What the fast loop gets when only compilers were asked for, for each unit of theirs.
_FEEDING = 0.1
