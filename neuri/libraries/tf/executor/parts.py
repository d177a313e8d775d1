"""Lets a stage say which part of TensorFlow raised an exception. It needs no TensorFlow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from neuri.errors import UserError
from neuri.stages.errors import ErrorTable


class Part(NamedTuple):
    """A part of TensorFlow that a stage runs."""

    name: str  # A finding's origin.
    errors: ErrorTable
    compiles: bool  # It computes no values.


class Raised(Exception):
    def __init__(self, during: Part, error: Exception) -> None:
        self.during, self.error = during, error


@contextmanager
def blaming(during: Part) -> Iterator[None]:
    """Tells `failures.failure` in which part an exception from inside was raised."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        raise Raised(during, error) from error
