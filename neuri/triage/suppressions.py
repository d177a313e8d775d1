"""The findings that the user has already filed, and wants to hear no more of."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from neuri.errors import UserError

_ID = r"(?<![0-9a-z])[0-9a-f]{10}(?![0-9a-z])"
_IDS = re.compile(rf"{_ID}(?:[\s,;]+{_ID})*")
_IN_PATH = re.compile(rf"(?<=findings/){_ID}")
# A shorter part of a title, such as `e` or `: `, is in most titles.
_SHORTEST_PART = 3


@dataclass(frozen=True)
class Suppressions:
    entries: tuple[str, ...] = ()  # One for each line of the file. That of a blank line is empty.
    path: Path | None = None

    @staticmethod
    def read(path: Path | None) -> "Suppressions":
        """A line has an id, or a part of a title in which `*` is any text. `#` starts a comment."""
        if path is None:
            return Suppressions()
        try:
            lines = path.read_text(encoding="utf-8-sig").split("\n")
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise UserError(f"{path}: a suppression file must be UTF-8 text") from error
        entries = tuple(" ".join(line.partition("#")[0].split()) for line in lines)
        for number, entry in enumerate(entries, 1):
            if entry and max(len(part.strip()) for part in entry.split("*")) < _SHORTEST_PART:
                raise UserError(
                    f"{path}:{number}: {entry!r} is too broad: it could suppress any finding. "
                    f"Write an id, or at least {_SHORTEST_PART} characters of a title in a row. "
                    "A comment starts with #."
                )
        return Suppressions(entries, path)

    def cover(self, id: str, title: str) -> bool:
        return any(_matches(entry, id, title) for entry in self.entries if entry)

    def unmatched(self, findings: Collection[tuple[str, str]]) -> Iterator[tuple[int, str]]:
        """The number and text of each line that covers none of these ids and titles."""
        for number, entry in enumerate(self.entries, 1):
            if entry and not any(_matches(entry, id, title) for id, title in findings):
                yield number, entry


def _matches(entry: str, id: str, title: str) -> bool:
    pattern = ".*".join(re.escape(part) for part in entry.split("*") if part)
    return id in _ids(entry) or re.search(pattern, title) is not None


def _ids(entry: str) -> list[str]:
    """The first id or list of ids. One further on is in a remark, as in `ID, unlike OTHER`."""
    found = _IN_PATH.search(entry.lower()) or _IDS.search(entry.lower())
    return re.findall(_ID, found[0]) if found else []
