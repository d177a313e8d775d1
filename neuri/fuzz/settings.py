"""What the user asks of a campaign."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from neuri.errors import UserError

if TYPE_CHECKING:  # The command line reads this module before it needs any library.
    from neuri.libraries.common.library import Library

# What one job may come to hold for each library, with a compiler beside its worker.
_BYTES_PER_JOB = 2 << 30


class Strategy(StrEnum):
    GUIDED = "guided"
    BLIND = "blind"  # The same proposals, but coverage steers nothing.
    NEURI = "neuri"  # Generation alone.
    COMET = "comet"
    MUFFIN = "muffin"


@dataclass(frozen=True)
class Settings:
    out: Path
    cache: Path  # For compilers.
    corpus: tuple[Path, ...] = ()  # The bundled seeds if empty.
    targets: tuple[str, ...] = ()  # All those of each library with seeds if empty.
    seconds: float | None = None
    runs: int | None = None
    jobs: int = 1  # For each node of a cluster, where 0 is all that it can take.
    seed: int = 0
    strategy: Strategy = Strategy.GUIDED
    rules: tuple[Path, ...] = ()  # Besides the shipped ones.
    suppressions: Path | None = None
    device: str = "cpu"
    watch: tuple[Path, ...] = ()  # Shared objects whose coverage counts, besides the libraries'.
    ray: str | None = None
    # What it is aimed at, as the user wrote it. See `neuri.fuzz.aim.resolve`.
    ops: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()  # `KEY=VALUE`
    patch: str = ""  # The text of `--diff`.
    # For `neuri compare`, which measures what each earns.
    inferred_rules: bool = True
    mcmc: bool = True

    @property
    def repeatable(self) -> bool:
        """Whether estimates of cost stand in for the clock."""
        return self.runs is not None

    def leaves_out(self, target: str) -> bool:
        return bool(self.targets) and target not in self.targets

    def deferred_targets(self, library: "Library") -> set[str]:
        """Those that the run only leans on. Their suspects wait for `neuri triage`."""
        named = (library.targets[name] for name in self.targets if name in library.targets)
        bases = {library.eager, *(each.builds_on for each in named if each.builds_on)}
        return set(filter(self.leaves_out, bases))


def usable_jobs(targets: Sequence[str], device: str = "cpu") -> int:
    """As many jobs as both the cores and the memory allow."""
    from neuri import gpu
    from neuri.libraries import registry
    from neuri.process.resources import usable_cores, usable_memory

    asked = {registry.library_of(target).name for target in targets}
    libraries = len(asked) or sum(bool(each.version()) for each in registry.libraries()) or 1
    limits = [usable_cores(), usable_memory() // (libraries * _BYTES_PER_JOB)]
    if gpus := gpu.gpus_for(device):
        # A job keeps a worker for the fast loop and one for the compilers, in each library.
        workers = min(gpus.most_workers(), usable_memory() // gpus.USUAL_HOST_MEMORY)
        limits.append(workers // (2 * libraries))
    return max(1, min(limits))


def compile_cache() -> Path:
    from neuri.coverage.site_map import cache_folder  # The command line starts without numpy.

    folder = cache_folder() / "compile"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"{folder}: {error.strerror}. Set NEURI_CACHE to a folder that you can write to."
        ) from error
    return folder
