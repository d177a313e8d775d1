"""One space of numbers for the sites of several files, followed by the Python arcs."""

import platform
import signal
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from neuri.coverage._native import Probe
from neuri.coverage.elf import UnmappableError
from neuri.coverage.mapper import Progress, Sites
from neuri.coverage.site_map import SiteMap, load_map


@dataclass(frozen=True)
class Numbering:
    """Pickles as its files, whose maps the other process reads from the cache."""

    files: tuple[Path, ...]
    maps: tuple[SiteMap, ...] = ()
    unavailable: str | None = None  # Why there are no native sites. Python arcs work without them.

    @classmethod
    def of(cls, files: Sequence[Path], progress: Progress | None = None) -> Self:
        """Maps the files that the cache lacks, which takes tens of seconds for a framework."""
        paths = tuple(file.absolute() for file in files)
        if paths and (sys.platform, platform.machine()) != ("linux", "x86_64"):
            return cls(paths, unavailable="it needs Linux on x86-64")
        maps = []
        for path in paths:
            try:
                maps.append(load_map(path, progress))
            except UnmappableError as reason:
                return cls(paths, unavailable=f"{path} cannot be mapped: {reason}")
        return cls(paths, tuple(maps))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).of, (self.files,)

    @property
    def native_sites(self) -> int:
        return sum(map(len, self.maps))

    @property
    def identity(self) -> str:
        """Stored site numbers keep their meaning for as long as this stays the same."""
        return "+".join(site_map.identity for site_map in self.maps) or "none"

    def arm(self, probe: Probe) -> str | None:
        """Sets the traps in this process, which has loaded the files, or says why it cannot."""
        if self.unavailable:
            return self.unavailable
        if self.maps:
            # The mask is inherited from whatever started us, and a blocked trap is fatal.
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTRAP])
        return probe.arm([(each.path, each.addresses, each.first_bytes) for each in self.maps])

    def locate(self, sites: Sites) -> Iterator[tuple[SiteMap, Sites]]:
        """Each file, with the addresses of those of the sites that are in it."""
        first = 0
        for site_map in self.maps:
            own = sites[(sites >= first) & (sites < first + len(site_map))]
            yield site_map, site_map.addresses[own - first]
            first += len(site_map)
