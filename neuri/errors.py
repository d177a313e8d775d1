"""Errors that the user can mend. Any other exception is a bug of ours."""


class UserError(Exception):
    """Bad usage, input or set-up. The command prints the message and exits with status 2."""


class FormatError(UserError):
    """A malformed graph or rule file. The message starts with `file:line:`."""
