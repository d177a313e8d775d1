"""Where commands print. Results go to standard output, and everything else to standard error."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment

from neuri.errors import UserError
from neuri.text import printable

RulesOption = Annotated[
    list[Path] | None,
    typer.Option("--rules", help="Rules from `neuri infer`, to use besides the shipped ones."),
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]


class _TextConsole(Console):
    """Names and messages come from files and libraries, so they are neither markup nor escapes."""

    def __init__(self, stderr: bool = False) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterator[Segment]:
        # Rich's own escapes are in a segment's style, or in a segment that is marked as a control.
        for segment in super().render(renderable, options):
            yield segment if segment.control else segment._replace(text=printable(segment.text))


out = _TextConsole()
err = _TextConsole(stderr=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def warn(message: str) -> None:
    err.print(f"warning: {message}", style="yellow")


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {path}: {error.strerror}") from error
