"""Tells what a library's exception means, by a table of error patterns.

An error is read as Python prints it, `RuntimeError: mat1 and mat2 shapes differ`, and the first row
that matches decides:

- FAULT: a check inside the library failed.
- UNSUPPORTED: the library declares a limit of its own.
- INVALID, or no row: an ordinary error. In eager mode that refuses the graph. From a compiler it is
  a suspect, since eager mode accepted the same graph.

The tables are in `libraries/<name>/data/errors.py`, `gpu/errors.py` and `runtimes/`.
A new message takes one row there, and one saved message in `tests/stages/error_messages.toml`.
"""

import re
import traceback
from collections.abc import Callable, Container
from dataclasses import replace

from neuri.errors import UserError
from neuri.graph.outcome import Outcome, Result
from neuri.stages.observation import Failure

# Enough for the cause. What follows it is a list of overloads, backends or kernels.
_EAGER_MESSAGE_LENGTH = 500


class ErrorTable:
    """Rows of an outcome and a regular expression, in the order in which they are tried.

    A table among the rows stands for all of its own: `ErrorTable((FAULT, "oops"), LIMIT_WORDS)`.
    """

    def __init__(self, *rows: "tuple[Outcome, str] | ErrorTable") -> None:
        self.rows: list[tuple[Outcome, re.Pattern[str]]] = []
        for row in rows:
            self.rows += row.rows if isinstance(row, ErrorTable) else [(row[0], re.compile(row[1]))]

    def outcome(self, error: str) -> Outcome | None:
        """None if no row matches."""
        return next((outcome for outcome, words in self.rows if words.search(error)), None)

    def result(
        self, error: BaseException, node: int | None = None, tidy: Callable[[str], str] = str
    ) -> Result:
        """The result of an eager run that raised. `tidy` strips the library's decoration."""
        kind, text = type(error).__name__, tidy(str(error))
        outcome = self.outcome(f"{kind}: {text}") or Outcome.INVALID
        return Result(outcome, f"{kind}: {text[:_EAGER_MESSAGE_LENGTH].strip()}", node)

    def classified(self, failure: Failure, error: str | None = None) -> Failure:
        """The failure as its row marks it. Give the whole `error` if its message is cut short."""
        outcome = self.outcome(error or failure.message)
        if outcome is None:
            return failure
        return replace(
            failure, unsupported=outcome is Outcome.UNSUPPORTED, internal=outcome is Outcome.FAULT
        )


def raise_if_ours(
    error: BaseException, modules: str | tuple[str, ...], library_calls: Container[str]
) -> None:
    """An error is ours if a module whose name starts with one of `modules` raised it.

    A builtin has no frame, so its errors seem to come from its caller. `library_calls` names our
    functions that do nothing but hand a graph's arguments to the library.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    in_ours = frames and frames[-1].f_globals.get("__name__", "").startswith(modules)
    if isinstance(error, UserError) or (in_ours and frames[-1].f_code.co_name not in library_calls):
        raise error


# Limits that every library states in the same way.
COMMON_LIMITS = ErrorTable(
    (Outcome.UNSUPPORTED, r"^\w*(NotImplemented|Memory)Error:"),
    (Outcome.UNSUPPORTED, r"can't allocate memory|not enough memory|out of memory|bad_alloc"),
)
# How compilers, converters and runtimes say what they lack. Python's own "unsupported operand type"
# declares nothing: it comes from a slip in the library's code.
LIMIT_WORDS = ErrorTable(
    (Outcome.UNSUPPORTED, r"(?i)(not|n't) (yet |currently )?(support|implemented|handle)"),
    (Outcome.UNSUPPORTED, r"(?i)unsupported(?! operand type\(s\))|unimplemented"),
    (Outcome.UNSUPPORTED, r"(?i)only support|supports? only"),
)
