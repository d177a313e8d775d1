"""Files in places that the user names. Only our own earlier output of one kind is replaced."""

import filecmp
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from neuri.errors import UserError
from neuri.files.whole import as_bytes, write_whole

_HEAD_BYTES = 4096
_CHECKSUM = re.compile(rb" Checksum ([0-9a-f]{8})\.$", re.MULTILINE)


@dataclass(frozen=True)
class Output:
    """A kind of file that a command writes."""

    description: str  # Such as "a report from `neuri report`".
    # Whether a file is of this kind. By default, no file with other content is replaced.
    recognises: Callable[[Path], bool] = lambda path: False

    def may_replace(self, path: Path) -> bool:
        """An empty file has nothing to lose, and `mktemp` makes one."""
        try:
            if not path.exists():
                return True
            return path.is_file() and (not path.stat().st_size or self.recognises(path))
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from error

    def require(self, path: Path) -> None:
        """Raises UserError unless the path may be written. Call it before any long work."""
        if not self.may_replace(path):
            raise self._refusal(path)

    def write(self, path: Path, content: str | bytes) -> None:
        if not self.try_write(path, content):
            raise self._refusal(path)

    def try_write(self, path: Path, content: str | bytes) -> bool:
        """Whether the file now has the content. If not, it is the user's, and is left alone."""
        data = as_bytes(content)
        try:
            if not self.may_replace(path):
                is_alike = path.is_file() and path.stat().st_size == len(data)
                return is_alike and path.read_bytes() == data
            write_whole(Path(os.path.realpath(path)), data)  # A symbolic link stays one.
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from error
        return True

    def _refusal(self, path: Path) -> UserError:
        return UserError(
            f"{path} exists, and is not {self.description}, so it is left alone. "
            "Move it away, or write somewhere else."
        )


def stamp(before: str, note: str, after: str) -> str:
    """A text with a line for `note`, whose checksum tells later whether anyone has edited it."""
    checksum = zlib.crc32(as_bytes(f"{before}{note}\n{after}"))
    return f"{before}{note} Checksum {checksum:08x}.\n{after}"


def stamped(mark: str) -> Callable[[Path], bool]:
    """Recognises a file whose start matches `mark`, unless its checksum shows an edit."""

    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            if not re.match(mark.encode(), head):
                return False
            if not (found := _CHECKSUM.search(head)):
                return True
            text = head[: found.start()] + head[found.end() :] + file.read()
        return zlib.crc32(text) == int(found[1], 16)

    return recognises


def merge_folder(source: Path, folder: Path) -> None:
    """Moves the content of `source` into `folder`, which loses nothing.

    What is there under the same name, and differs, goes to a new subfolder `earlier-N`.
    """
    if not os.path.lexists(folder):
        source.rename(folder)
        return
    if not folder.is_dir():
        raise UserError(f"{folder} exists, and is not a folder. Move it away.")
    earlier = next(_unused(folder / "earlier"))
    for new in sorted(source.iterdir()):
        path = folder / new.name
        if path.is_file() and filecmp.cmp(new, path, shallow=False):
            continue
        if os.path.lexists(path):
            earlier.mkdir(exist_ok=True)
            path.rename(earlier / new.name)
        shutil.move(new, path)


def move_aside(path: Path) -> None:
    """Frees the name. What had it becomes `NAME.earlier-N`."""
    if os.path.lexists(path):
        path.rename(next(_unused(path.with_name(f"{path.name}.earlier"))))


def _unused(stem: Path) -> Iterator[Path]:
    numbered = (stem.with_name(f"{stem.name}-{number}") for number in count(1))
    return (path for path in numbered if not os.path.lexists(path))
