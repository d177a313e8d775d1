"""Where things are in a campaign folder."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from neuri.graph import SUFFIX
from neuri.store import lock


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def database(self) -> Path:
        return self.root / "campaign.sqlite"

    @property
    def arrays(self) -> Path:
        return self.root / "arrays"

    @property
    def findings(self) -> Path:
        return self.root / "findings"

    @property
    def suspects(self) -> Path:
        return self.root / "suspects"

    @property
    def bugs(self) -> Path:
        return self.root / "bugs"

    @property
    def corpus(self) -> Path:
        return self.root / "corpus"

    def entry(self, target: str, digest: int) -> Path:
        return self.corpus / target / f"{digest:016x}{SUFFIX}"

    def claim(self) -> AbstractContextManager[None]:
        return lock.claim(self.root, "campaign", self.database)

    def is_claimed(self) -> bool:
        return lock.is_claimed(self.root)

    def is_abandoned(self) -> bool:
        """Whether it was claimed once, and is no longer."""
        return (self.root / lock.LOCK).is_file() and not self.is_claimed()
