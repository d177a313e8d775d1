"""Savings in a batch of compiles that leave the generated code as it is."""

import functools
import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from unittest import mock

import sympy

from neuri.libraries.torch.inductor import compat

# Index expressions are small, and the same ones come up in most kernels.
_remembered = functools.lru_cache(maxsize=20_000, typed=True)
_simplify, _expand = _remembered(sympy.simplify), _remembered(sympy.expand)
_is_ge = _remembered(sympy.core.relational.is_ge)
_INDEX_FUNCTIONS = frozenset({"FloorDiv", "ModularIndexing", "Min", "Max"})


def simplify(expression: Any, **options: Any) -> Any:
    """SymPy takes 10 to 50 ms to find that an index such as `4*x + y//3` is simple already."""
    return expression if _is_linear(expression) else _simplify(expression, **options)


def expand(expression: Any, **options: Any) -> Any:
    return expression if _is_linear(expression) else _expand(expression, **options)


def _is_linear(expression: Any) -> bool:
    """Whether it is a sum of whole multiples of symbols, and of index functions of such sums."""
    is_sympy = isinstance(expression, sympy.Expr)
    return is_sympy and all(map(_is_linear_term, sympy.Add.make_args(expression)))


def _is_linear_term(term: Any) -> bool:
    if term.is_Mul and len(term.args) == 2 and term.args[0].is_Integer:
        term = term.args[1]
    if type(term).__name__ in _INDEX_FUNCTIONS:
        # SymPy builds each call anew, which may simplify it further.
        return all(map(_is_linear, term.args)) and bool(term.func(*term.args) == term)
    return bool(term.is_Integer or term.is_Symbol)


@contextmanager
def taken() -> Iterator[None]:
    # Nearly all that a compile allocates lives until the batch ends.
    gc.disable()
    try:
        with (
            _dtype_tables_filled_once() if compat.DTYPE_TABLES.available else nullcontext(),
            mock.patch.object(sympy, "simplify", simplify),
            mock.patch.object(sympy, "expand", expand),
            mock.patch.object(sympy.core.relational, "is_ge", _is_ge),
        ):
            yield
    finally:
        gc.enable()


def _dtype_tables_filled_once() -> AbstractContextManager[object]:
    handler = compat.find(compat.DTYPE_HANDLER)
    fill_tables = handler.__init__

    def fill_tables_once(singleton: Any) -> None:
        if not vars(singleton):
            fill_tables(singleton)

    return mock.patch.object(handler, "__init__", fill_tables_once)
