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
    lines: tuple[str, ...] = ()  # Of the file, without comments. Blank ones stay, for the numbers.
    path: Path | None = None

    @staticmethod
    def read(path: Path | None) -> "Suppressions":
        """A line has an id, or a part of a title in which `*` is any text. `#` starts a comment."""
        if path is None:
            return Suppressions()
        try:
            text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise UserError(f"{path}: a suppression file must be UTF-8 text") from error
        lines = tuple(" ".join(line.partition("#")[0].split()) for line in text.split("\n"))
        for number, line in enumerate(lines, 1):
            if line and max(len(part.strip()) for part in line.split("*")) < _SHORTEST_PART:
                raise UserError(
                    f"{path}:{number}: {line!r} is too broad: it could suppress any finding. "
                    f"Write an id, or at least {_SHORTEST_PART} characters of a title in a row. "
                    "A comment starts with #."
                )
        return Suppressions(lines, path)

    def cover(self, id: str, title: str) -> bool:
        return any(_matches(line, id, title) for line in self.lines if line)

    def unmatched(self, findings: Collection[tuple[str, str]]) -> Iterator[tuple[int, str]]:
        """The number and text of each line that covers none of these ids and titles."""
        for number, line in enumerate(self.lines, 1):
            if line and not any(_matches(line, id, title) for id, title in findings):
                yield number, line


def _matches(line: str, id: str, title: str) -> bool:
    expression = ".*".join(re.escape(part) for part in line.split("*") if part)
    return id in _ids(line) or re.search(expression, title) is not None


def _ids(line: str) -> list[str]:
    """The first id or list of ids. One further on is in a remark, as in `ID, unlike OTHER`."""
    found = _IN_PATH.search(line.lower()) or _IDS.search(line.lower())
    return re.findall(_ID, found[0]) if found else []
