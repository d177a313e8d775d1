"""`--watch`, for every command that runs or reads graphs."""

from pathlib import Path
from typing import Annotated

import typer

from neuri.options import user_path
from neuri.process.watched import watching


def _watch(context: typer.Context, files: list[Path] | None) -> list[Path] | None:
    context.with_resource(watching([user_path(file) for file in files or ()]))
    return files


# The option's callback does the work, so a command only declares it.
WatchOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--watch",
        callback=_watch,
        help="A shared library to cover, or a Python module. Graphs may call its operators.",
    ),
]
