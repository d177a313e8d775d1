"""What the parts of a store share."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from neuri.store.changes import Change
from neuri.store.database import Database
from neuri.store.folder import Folder


@dataclass
class Table:
    """Some rows of the database, with the files that they name."""

    _database: Database
    _folder: Folder
    _note: Callable[[Change], None]


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]


def write_whole(path: Path, content: str | bytes) -> None:
    """Neither a kill nor a full disk leaves a part of the file under its name."""
    draft = path.with_name(f".{path.name}.new")
    data = content.encode(errors="replace") if isinstance(content, str) else content
    try:
        draft.write_bytes(data)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
    draft.replace(path)
