"""Where things are in a campaign folder."""

import fcntl
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from neuri.errors import UserError
from neuri.graph import SUFFIX

_LOCK = "lock"
# `neuri status` holds the lock for an instant, to see whether anyone else does.
_ATTEMPTS = 5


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

    def claim(self) -> BinaryIO:
        """Makes the folder if need be, and locks it until the returned file is closed."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            if not self.database.exists() and set(os.listdir(self.root)) - {_LOCK}:
                raise UserError(
                    f"{self.root} is not empty, and is not a campaign. Choose another --out."
                )
            lock = (self.root / _LOCK).open("ab")
        except OSError as error:
            raise UserError(f"cannot use {self.root} for a campaign: {error.strerror}") from error
        for _ in range(_ATTEMPTS):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.05)
            else:
                return lock
        lock.close()
        raise UserError(f"another campaign is running in {self.root}")

    def is_claimed(self) -> bool:
        try:
            with (self.root / _LOCK).open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False
