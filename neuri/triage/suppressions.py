"""The findings that the user has already filed, and wants to hear no more of."""

from dataclasses import dataclass
from pathlib import Path
from re import escape, search

from neuri.errors import UserError


@dataclass(frozen=True)
class Suppressions:
    entries: tuple[str, ...] = ()

    @staticmethod
    def read(path: Path) -> "Suppressions":
        """A line is an id, or a part of a title in which `*` is any text. `#` starts a comment."""
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise UserError(f"{path}: a suppression file must be UTF-8 text") from error
        return Suppressions(tuple(filter(None, (line.partition("#")[0].strip() for line in lines))))

    def cover(self, id: str, title: str) -> bool:
        return any(
            entry == id or search(".*".join(map(escape, entry.split("*"))), title)
            for entry in self.entries
        )
