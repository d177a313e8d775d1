"""What the user asks of a campaign."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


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
    targets: tuple[str, ...] = ()  # The main ones of each library with seeds if empty.
    seconds: float | None = None
    runs: int | None = None
    jobs: int = 1
    seed: int = 0
    strategy: Strategy = Strategy.GUIDED
    rules: tuple[Path, ...] = ()  # Besides the shipped ones.
    suppressions: Path | None = None
    device: str = "cpu"
    watch: tuple[Path, ...] = ()  # Shared objects whose coverage counts, besides the libraries'.

    @property
    def repeatable(self) -> bool:
        """Whether estimates of cost stand in for the clock."""
        return self.runs is not None
