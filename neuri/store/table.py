"""What the parts of a store share."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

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
