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


def not_among(problem: str, name: str, choices: Iterable[str]) -> UserError:
    """The error for a misspelt name, where the choices are too many to list."""
    by_ending: dict[str, str] = {}  # Each with its shortest name.
    for choice in sorted(choices, key=len):
        by_ending.setdefault(choice.rpartition(".")[2].lower(), choice)
    endings = difflib.get_close_matches(name.rpartition(".")[2].lower(), by_ending, cutoff=0.45)
    nearest = ", ".join(by_ending[each] for each in endings)
    return UserError(f"{problem}. The nearest: {nearest}." if nearest else f"{problem}.")
