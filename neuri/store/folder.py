"""Where things are in a campaign folder."""

from contextlib import AbstractContextManager
from pathlib import Path

from neuri.graph import SUFFIX
from neuri.store import lock


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "campaign.sqlite"
        self.arrays = root / "arrays"
        self.findings = root / "findings"
        self.suspects = root / "suspects"
        self.dismissed = root / "dismissed"
        self.bugs = root / "bugs"
        self.corpus = root / "corpus"

    def entry(self, target: str, digest: int) -> Path:
        return self.corpus / target / f"{digest:016x}{SUFFIX}"

    def claim(self) -> AbstractContextManager[None]:
        return lock.claim(self.root, "campaign", self.database)

    def is_claimed(self) -> bool:
        return lock.is_claimed(self.root)

    def is_abandoned(self) -> bool:
        """Whether it was claimed once, and is no longer."""
        return (self.root / lock.LOCK).is_file() and not self.is_claimed()
