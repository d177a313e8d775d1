"""What one campaign folder tells another, so that the machines of a cluster work as one."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuri.graph import Graph
from neuri.store.records import Dismissal, Entry, FindingRecord, SuspectRecord

# As in `coverage`, whose import would slow `neuri status` down.
Sites: TypeAlias = NDArray[np.uint32]
NO_SITES: Sites = np.empty(0, np.uint32)


class Kept(NamedTuple):
    """A graph of the corpus, with the sites that it reached first."""

    entry: Entry
    sites: Sites
    stale: bool = False  # It has not run on this build of the library yet.


class Replayed(NamedTuple):
    target: str
    digests: list[int]


class Compared(NamedTuple):
    """How far the oracle has come with a graph of the corpus."""

    target: str
    digest: int
    tried: tuple[str, ...]  # Variants.
    compared: bool  # Whether any of them compared its values.
    finished: bool  # No variant that suits it is left.
    sites: Sites = NO_SITES  # Those that this adds to the compared sites.


class Opened(NamedTuple):
    suspect: SuspectRecord
    evidence: str
    pending: bool


class Closed(NamedTuple):
    signature: str


class Filed(NamedTuple):
    """A finding that is new, or has a new state."""

    finding: FindingRecord
    files: dict[str, bytes]
    stale: bool = False  # Its reproducer has not run on this build of the library yet.


class Repeated(NamedTuple):
    id: str


class OurBug(NamedTuple):
    trace: str
    graph: Graph | None


Change: TypeAlias = (
    Kept | Replayed | Compared | Opened | Closed | Filed | Repeated | OurBug | Dismissal
)
