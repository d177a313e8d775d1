"""What the user has learnt about a finding since it was written.

It is a file in the finding's folder, so it can be written while a campaign has the database.
"""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path

from neuri.errors import UserError
from neuri.files import write_whole

_FILE = "notes.json"


class Mark(StrEnum):
    FILED = "filed"
    INVALID = "invalid"
    OPEN = "open"  # Takes a mark back.


@dataclass(frozen=True)
class Notes:
    mark: Mark = Mark.OPEN
    url: str = ""
    # For each version of the library on which `neuri recheck` could tell: whether it has the fault.
    builds: dict[str, bool] = field(default_factory=dict)

    @staticmethod
    def read(folder: Path) -> "Notes":
        path = folder / _FILE
        try:
            record = json.loads(path.read_bytes())
            return Notes(Mark(record["mark"]), str(record["url"]), dict(record["builds"]))
        except FileNotFoundError:
            return Notes()
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is damaged: delete it ({error})") from error

    def write(self, folder: Path) -> None:
        try:
            write_whole(folder / _FILE, json.dumps(asdict(self), indent=2) + "\n")
        except OSError as error:
            raise UserError(f"cannot write {folder / _FILE}: {error.strerror}") from error
