"""Inductive synthesis of expressions. They come back as text, in the syntax of rule files."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

UNDEFINED: int  # The value of a term that has none, as after a division by zero.

class Table:
    """Examples of one operator: a row each, with a column for each term and then each guard."""

    def __init__(
        self,
        symbols: int,
        extents: int,
        terms: Sequence[tuple[str, int, Sequence[int]]],
        guards: Sequence[tuple[str, str]],
        values: NDArray[np.int64],
    ) -> None:
        """A term is its text, its complexity and the symbols that it uses; the first are the
        symbols themselves, extents first. A guard is a test of which axes are named, and its
        opposite.
        """
    def fit(self, target: Sequence[int], plain: Sequence[bool]) -> str:
        """An expression that gives the target on every row, or else on as many as it can.

        A `plain` row has no empty tensor or negative argument.
        """
    def constraints(self, worth: Sequence[float]) -> list[str]:
        """Conditions that refuse each row of worth 0, and as little worth as they can.

        They keep the first row. A row worth less than 1 need not obey what holds for the rest.
        """
    def expressions(self, operations: int) -> list[str]:
        """The enumeration that `fit` searches: smallest first, and one of each meaning."""
