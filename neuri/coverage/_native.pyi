"""The shared set of sites, and the traps that feed it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Sites: TypeAlias = NDArray[np.uint32]
_AnySites: TypeAlias = _Sites | Sequence[int]

PYTHON_SITES: int
"""How many numbers follow the native sites, for Python arcs."""
KERNEL_SITES: int
"""How many numbers follow those, for GPU kernels."""

class SiteSet:
    """A bitmap in a file that any number of processes change at once. Pickles as its path."""

    def __init__(self, path: Path) -> None:
        """Opens a set. Raises OSError, or ValueError if the file is not one."""
    @staticmethod
    def create(path: Path, native_sites: int) -> SiteSet:
        """An empty set, in place of whatever was at `path`."""
    @property
    def native_sites(self) -> int:
        """How many native sites exist. Python arcs and then GPU kernels follow them."""
    @property
    def native_count(self) -> int: ...
    @property
    def python_count(self) -> int: ...
    @property
    def kernel_count(self) -> int: ...
    def count_below(self, end: int) -> int: ...
    def __len__(self) -> int: ...
    def __contains__(self, site: int) -> bool: ...
    def claim(self, sites: _AnySites) -> _Sites:
        """Adds the sites and returns those that were new. Each is new to exactly one caller."""
    def sites(self) -> _Sites:
        """All members, ascending."""

class Collector:
    """What this process hits. A site reports once, and is then silent until it is re-armed.

    A process has one armed collector: arming another disarms the first.
    """

    def __init__(self, seen: SiteSet, direct: bool = False) -> None:
        """With `direct`, hits go straight into `seen`, where a crash cannot lose them."""
    @property
    def native_sites(self) -> int: ...
    def arm(self, files: Sequence[tuple[Path, _Sites, NDArray[np.uint8], bool]]) -> str | None:
        """See `Numbering.arm`. The last says whether a map is of edges."""
    def arm_loaded(self) -> str | None:
        """Arms the files that have been loaded since, as `take` and `prepare_fork` do too.

        If one could not be armed, now or by them, says why, once.
        """
    @property
    def armed_modules(self) -> int:
        """How many of the maps that `arm` was given have their file loaded and armed."""
    def close(self) -> None:
        """Removes every trap for good."""
    def reclaim_signal(self) -> bool:
        """Takes SIGTRAP back if another handler has replaced ours, and says whether one had."""
    def prepare_fork(self) -> None:
        """Disarms what the set has gained, and forgets and re-arms this process's other hits."""
    def take(self) -> _Sites:
        """The sites hit since the last take that the set lacks, ascending. It claims none."""
    def take_all(self) -> _Sites:
        """The same with those that the set has, for watching claimed sites after `rearm`."""
    def record(self, sites: _AnySites) -> None:
        """Reports hits of sites that have no trap, such as Python arcs."""
    def rearm(self, sites: _AnySites) -> None:
        """Makes the sites report again, whether or not the set has them."""
    def reopen(self, sites: _AnySites) -> None:
        """Re-arms the sites that a rejected case reached, so that a valid one can claim them.

        Error paths are hit again and again, so from a site's fifth reopening it waits for up to
        256 takes, and for twice as long each further time, up to 16,384.
        """
