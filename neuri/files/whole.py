"""Atomic writes."""

import uuid
from pathlib import Path


def write_whole(path: Path, content: str | bytes) -> None:
    """Neither a kill nor a full disk leaves a part of the file under its name.

    It replaces whatever is there, so a path that the user names goes through `Output`.
    """
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_bytes(as_bytes(content))
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(as_bytes(content))
    draft.replace(path)


def write_cached(path: Path, data: bytes) -> None:
    """As `write_whole`, for a file that other processes may be writing too.

    The draft has a random name, since containers and hosts that share a cache repeat process ids.
    """
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(data)
    draft.replace(path)


def as_bytes(content: str | bytes) -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else content
