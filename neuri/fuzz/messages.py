"""What the coordinator and its workers tell each other.

A worker also sends `Kept` for a find, `Compared`, `Suspect`, and `OurBug`.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeAlias

from neuri.coverage import Numbering, SiteSet
from neuri.fuzz.aim.focus import Focus
from neuri.fuzz.seeds import Seed
from neuri.fuzz.settings import Settings
from neuri.fuzz.sources.base import Candidate
from neuri.fuzz.stats import Stats
from neuri.fuzz.strategies import Search
from neuri.graph import Graph
from neuri.libraries.common.library import Library
from neuri.store import Entry
from neuri.triage import Known, Suspect


@dataclass(frozen=True)
class Config:
    """What a fork server starts from."""

    settings: Settings
    search: Search
    library: Library
    numbering: Numbering
    seen: SiteSet
    stats: dict[str, Stats]  # For each target that it serves.
    seeds: list[Seed]
    arrays: Path
    focus: Focus = field(default_factory=Focus)


class SetAside(NamedTuple):
    """A rule that the library contradicts."""

    number: int
    heading: str


class Deadly(NamedTuple):
    """A graph whose last call was of this API killed a worker."""

    api: str


class Found(NamedTuple):
    """A graph of this origin led to a finding."""

    target: str
    origin: str


class Reached(NamedTuple):
    """A graph reached these marks of the change."""

    target: str
    graph: Graph
    lineage: str
    variant: str
    marks: frozenset[int]
    passed: bool  # It is then a parent.


# What every server and worker of a library must learn of.
Event: TypeAlias = Entry | SetAside | Deadly | Found | Reached | Known


class Comparison(NamedTuple):
    """A graph on its way through the relations of its eager target."""

    candidate: Candidate
    cost: float = 0.0  # CPU seconds for one eager run, if that is known.
    tried: tuple[str, ...] = ()
    relation: str = ""  # The one that is running. Empty during the reference run.
    compared: bool = False  # Whether any has compared its values.


class TimeSlice(NamedTuple):
    """A short piece of work. It ends after `runs` graphs or `seconds` of CPU time."""

    target: str
    seed: int
    events: list[Event]
    runs: int
    seconds: float
    batch: tuple[Candidate, ...] = ()  # To be judged, in place of new ones.
    kept: tuple[Comparison, ...] = ()  # To be compared, in place of new ones.


class SliceOver(NamedTuple):
    estimated_seconds: float


class Excused(NamedTuple):
    """The oracle saw a difference, and found it no fault, or could not examine it."""

    reason: str
    suspect: Suspect


class Rejected(NamedTuple):
    """A seed that does not run."""

    path: Path
    message: str


class Notice(NamedTuple):
    message: str
