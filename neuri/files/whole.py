"""Atomic writes."""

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


def as_bytes(content: str | bytes) -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else content
