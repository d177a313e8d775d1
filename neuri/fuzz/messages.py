"""What the coordinator and its workers tell each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from neuri.coverage import Numbering, Sites, SiteSet
from neuri.fuzz.ledger import ORIGINS, Ledger
from neuri.fuzz.seeds import Seed
from neuri.fuzz.settings import Settings
from neuri.graph import Graph
from neuri.graph.lineage import extended
from neuri.libraries.common.library import Library
from neuri.store import Entry
from neuri.triage import Known


@dataclass(frozen=True)
class Briefing:
    """What a fork server starts from."""

    settings: Settings
    library: Library
    numbering: Numbering
    seen: SiteSet
    ledgers: dict[str, Ledger]  # For each target that it serves.
    seeds: list[Seed]
    arrays: Path


class SetAside(NamedTuple):
    """A rule that the library contradicts."""

    number: int
    heading: str


class Deadly(NamedTuple):
    """A graph that ended with this API cost a worker."""

    api: str


News: TypeAlias = Entry | SetAside | Deadly | Known


class Turn(NamedTuple):
    """A short piece of work. It ends after `runs` graphs or `seconds` of CPU time."""

    target: str
    seed: int
    news: list[News]
    runs: int
    seconds: float
    batch: tuple["Candidate", ...] = ()  # To be judged, in place of new ones.


class Candidate(NamedTuple):
    graph: Graph
    origin: int  # An index into ORIGINS.
    checked: bool
    parent: int | None = None  # An index into the target's corpus.
    descent: str = ""  # Its lineage, unless its origin is all of that.

    @property
    def lineage(self) -> str:
        return self.descent or ORIGINS[self.origin]


class Parent(NamedTuple):
    graph: Graph
    lineage: str
    place: int | None = None  # In the target's corpus.

    def child(self, graph: Graph, origin: int, checked: bool) -> Candidate:
        return Candidate(
            graph, origin, checked, self.place, extended(self.lineage, ORIGINS[origin])
        )


class Found(NamedTuple):
    entry: Entry
    sites: Sites


class Dismissal(NamedTuple):
    """The oracle took a difference for no fault."""

    reason: str


class Rejected(NamedTuple):
    """A seed that does not run."""

    path: Path
    message: str


class Notice(NamedTuple):
    message: str


class Bug(NamedTuple):
    trace: str
    graph: Graph | None


class TurnOver(NamedTuple):
    estimated_seconds: float
