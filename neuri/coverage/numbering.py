"""One space of numbers for the sites of several files, followed by the Python arcs."""

import platform
import signal
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Self

from neuri.coverage._native import Collector
from neuri.coverage.build import build_of
from neuri.coverage.elf import UnmappableError
from neuri.coverage.mapper import Progress, Sites
from neuri.coverage.site_map import Layer, SiteMap, load_map


@dataclass(frozen=True)
class Numbering:
    """Pickles as its files, whose maps the other process reads from the cache."""

    files: tuple[Path, ...]
    maps: tuple[SiteMap, ...] = ()
    unavailable: str | None = None  # Why there are no native sites. Python arcs work without them.
    with_llvm: bool = False
    with_edges: bool = False

    @classmethod
    def of(
        cls,
        files: Sequence[Path],
        progress: Progress | None = None,
        with_llvm: bool = False,
        with_edges: bool = False,
    ) -> Self:
        """Maps the files that the cache lacks, which takes tens of seconds for a framework.

        The sites of an embedded LLVM, and then the edges, come last if they are wanted.
        """
        paths = tuple(dict.fromkeys(file.absolute() for file in files))
        if paths and (sys.platform, platform.machine()) != ("linux", "x86_64"):
            return cls(paths, unavailable="it needs Linux on x86-64")
        maps = []
        layers = [Layer.OWN, *[Layer.LLVM] * with_llvm, *[Layer.EDGES] * with_edges]
        for layer, path in product(layers, paths):
            try:
                site_map = load_map(path, progress, layer)
            except UnmappableError as reason:
                return cls(paths, unavailable=f"{path} cannot be mapped: {reason}")
            if len(site_map):
                maps.append(site_map)
        return cls(paths, tuple(maps), None, with_llvm, with_edges)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).of, (self.files, None, self.with_llvm, self.with_edges)

    @property
    def own_sites(self) -> int:
        """The numbers below this one are the library's own sites."""
        return sum(len(site_map) for site_map in self.maps if site_map.layer is Layer.OWN)

    @property
    def native_sites(self) -> int:
        return sum(map(len, self.maps))

    @property
    def identity(self) -> str:
        """Stored site numbers keep their meaning for as long as this stays the same."""
        return "+".join(site_map.identity for site_map in self.maps) or "none"

    def instrumented(self) -> dict[str, str]:
        """The name of each file that was built with SanitizerCoverage, and with which option."""
        options = {each.path.name: build_of(each.path).sancov for each in self.maps}
        return {name: option for name, option in options.items() if option}

    def arm(self, collector: Collector) -> str | None:
        """Sets the traps in this process, or says why it cannot.

        A process may load only some of the files. One that it loads later is armed by the
        collector's next `take` or `prepare_fork`, so its initialisers never count.
        """
        if self.unavailable:
            return self.unavailable
        if self.maps:
            # The mask is inherited from whatever started us, and a blocked trap is fatal.
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTRAP])
        reason = collector.arm(
            [(m.path, m.addresses, m.first_bytes, m.layer is Layer.EDGES) for m in self.maps]
        )
        if self.maps and not reason and not collector.armed_modules:
            return f"{self.maps[0].path} is not loaded in this process"
        return reason

    def locate(self, sites: Sites) -> Iterator[tuple[SiteMap, Sites]]:
        """Each file, with the addresses of those of the sites that are in it."""
        first = 0
        for site_map in self.maps:
            own = sites[(sites >= first) & (sites < first + len(site_map))]
            yield site_map, site_map.addresses[own - first]
            first += len(site_map)
