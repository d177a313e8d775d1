"""Errors that the user can mend. Any other exception is a bug of ours."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Bad usage, input or set-up. The command prints the message and exits with status 2."""


class FormatError(UserError):
    """A malformed graph or rule file. The message starts with `file:line:`."""


class UnusableTarget(UserError):
    """This machine lacks something that a target needs for every case, such as a C++ compiler."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UserError:
    """The error for a misspelt name, with the nearest right one."""
    known = list(dict.fromkeys(choices))
    # `inductor` is nearer to `torch.inductor` than its spelling alone suggests.
    nearest = [each for each in known if each.endswith(f".{name}")]
    nearest = nearest or difflib.get_close_matches(name.lower(), known, n=1)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    return UserError(f"unknown {kind} {name!r}.{hint} The choices are {', '.join(known)}.")
