"""Gives the paths of every command the meaning that they have in a settings file."""

import functools
from collections.abc import Callable
from pathlib import Path

from neuri.options import user_path


def expanding_paths(command: Callable[..., None]) -> Callable[..., None]:
    """A shell leaves the `~` of `--out=~/c`, and any in quotes, to the program."""

    @functools.wraps(command)
    def run(**arguments: object) -> None:
        command(**{name: _expanded(value) for name, value in arguments.items()})

    return run


def _expanded(value: object) -> object:
    if isinstance(value, list):
        return list(map(_expanded, value))
    return user_path(value) if isinstance(value, Path) else value
