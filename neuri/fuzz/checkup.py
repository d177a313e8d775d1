"""Tries each thing that a campaign needs of this machine."""

import platform
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from neuri import __version__
from neuri.coverage import Collector, Numbering, Progress, SiteSet
from neuri.errors import UserError
from neuri.fuzz.seeds import bundled, read_seeds
from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries import registry
from neuri.libraries.common.library import Backend, Library, no_native_files
from neuri.process import Channel, Death, RemoteError, Server, self_test
from neuri.rules import load_rules, shipped_version

_SECONDS = 60.0
_BUILD_SECONDS = 240.0  # The first build precompiles headers.


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str  # If it is not ok, how to mend it.
    essential: bool = False


def check_up(progress: Progress, names: Sequence[str] = ()) -> Iterator[Check]:
    """Checks the named libraries, or else all."""
    libraries = [registry.known_library(name) for name in names] or registry.libraries()
    system = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    yield Check("neuri", True, f"{__version__} on {system}")
    yield _attempt("workers", True, lambda: f"tell apart {', '.join(self_test(thorough=True))}")
    installed = [library for library in libraries if library.version()]
    for library in libraries:
        if library not in installed:
            advice = f"not installed. Install it with: {library.install_command}"
            yield Check(library.name, False, advice, essential=not installed)
        else:
            yield from _check_library(library, progress)


def _attempt(name: str, essential: bool, action: Callable[[], str]) -> Check:
    try:
        return Check(name, True, action(), essential)
    except (UserError, RemoteError) as error:
        return Check(name, False, str(error), essential)


def _check_library(library: Library, progress: Progress) -> Iterator[Check]:
    name = library.name
    yield Check(name, True, f"{library.version()}, with targets {', '.join(library.targets)}")
    yield _attempt(
        f"{name} rules",
        True,
        lambda: f"{len(load_rules(name)):,} rules and records, from {shipped_version(name)}",
    )
    has_traps = platform.machine() == "x86_64"  # Elsewhere, campaigns do without native coverage.
    yield _attempt(f"{name} coverage", has_traps, lambda: _try_coverage(library, progress))
    if library.has_toolchain:
        yield _attempt("C++ compiler", False, lambda: _try_toolchain(library))


def _try_toolchain(library: Library) -> str:
    with Server(library.load) as server:
        result = server.run(_build_kernel, library, compile_cache(), seconds=_BUILD_SECONDS)
    if isinstance(result, Death):
        raise UserError(f"building a trivial kernel ended in: {result}")
    return result


def _build_kernel(_: Backend, __: Channel, library: Library, cache: Path) -> str:
    return library.prove_toolchain(cache)


def _try_coverage(library: Library, progress: Progress) -> str:
    if not library.native_files():
        raise UserError(no_native_files(library))
    numbering = Numbering.of(library.native_files(), progress)
    seeds = read_seeds([bundled()], lambda _: None)
    seed = next(seed for seed in seeds if seed.graph.library == library.name)
    with tempfile.TemporaryDirectory(prefix="neuri-doctor-") as scratch:
        seen = SiteSet.create(Path(scratch, "sites"), numbering.native_sites)
        with Server(_arm, library, numbering, seen) as server:
            reached = server.run(_reach, seed.graph, seconds=_SECONDS)
    if isinstance(reached, Death) or not reached:
        raise UserError(f"{seed.path.name} gave {reached or 'no sites'} under the collector")
    return f"{seed.path.name} reaches {reached:,} of {numbering.native_sites:,} native sites"


def _arm(library: Library, numbering: Numbering, seen: SiteSet) -> tuple[Backend, Collector]:
    backend, collector = library.load(), Collector(seen)
    if reason := numbering.arm(collector):
        raise UserError(f"campaigns will go on without native coverage: {reason}")
    return backend, collector


def _reach(state: tuple[Backend, Collector], _: Channel, graph: Graph) -> int:
    backend, collector = state
    result = backend.run(graph)
    if result.outcome is not Outcome.VALID:
        raise UserError(f"a bundled seed does not run: {result.message}")
    return len(collector.take())
