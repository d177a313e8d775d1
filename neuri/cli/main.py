"""The entry points of `neuri` and `neuri-mutate`, which turn every ending into an exit status.

Python, Typer and Rich all exit with 1 when something goes wrong, and that status is for faults in
the library. So the commands are imported only once it is guarded.
"""

import sys
import traceback
from typing import NoReturn

from neuri.cli.exits import EXIT_FAULT, EXIT_INTERRUPTED, EXIT_OUR_BUG, EXIT_USAGE
from neuri.cli.streams import outlive_readers
from neuri.errors import UserError
from neuri.text import printable


def main() -> None:
    _guard("neuri")


def mutate_main() -> None:
    _guard("neuri-mutate")


def _guard(program: str) -> None:
    outlive_readers()
    try:
        _run(program)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    except ImportError:
        _fail("error: neuri or a package that it needs is not installed completely.", EXIT_USAGE)
    except SystemExit:
        raise
    except BaseException:
        _fail("This is a bug in neuri, not in the library under test.", EXIT_OUR_BUG)


def _run(program: str) -> None:
    import typer

    from neuri.cli.app import PROGRAMS
    from neuri.cli.output import err

    try:
        PROGRAMS[program](prog_name=program)
    except UserError as error:
        err.print(f"error: {error}", style="red")
        sys.exit(EXIT_USAGE)
    except SystemExit as end:
        # Typer exits as it handles a command's `typer.Exit`, which is how a fault is reported.
        is_one = end.code == EXIT_FAULT or not isinstance(end.code, int | None)
        if is_one and not isinstance(end.__context__, typer.Exit):
            raise RuntimeError("the command ended without a result") from end
        raise


def _fail(message: str, status: int) -> NoReturn:
    """Prints the traceback of the error that is being handled, and then the message."""
    print(printable(traceback.format_exc()) + message, file=sys.stderr)
    sys.exit(status)
