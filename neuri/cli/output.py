"""Where commands print. Results go to standard output, and everything else to standard error."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from neuri.errors import UserError

RulesOption = Annotated[
    list[Path] | None,
    typer.Option("--rules", help="Rules from `neuri infer`, to use besides the shipped ones."),
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]

# Names and messages come from files and libraries, so they are never read as markup.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def warn(message: str) -> None:
    err.print(f"warning: {message}", style="yellow")


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {path}: {error.strerror}") from error
