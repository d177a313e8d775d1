"""The further derivatives that a model file gets, since it has time for them. No script has these.

Formulas take other paths when only some operands have a derivative, and narrow dtypes have kernels
and overflows of their own.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from neuri.libraries.torch.adapter.modes import Function
from neuri.libraries.torch.relations.derivatives import FIRST_ALONE, OWN_DTYPES
from neuri.libraries.torch.relations.ways.derivatives import (
    Method,
    Point,
    differences,
    in_float64,
    long_differences,
    of_variables,
    problem,
    wide,
)
from neuri.libraries.torch.relations.ways.functions import as_function

_MOST_ALONE = 6  # Each costs as much as the derivative in all variables.
_SMALL = 100_000  # Elements. A larger model gets no variable alone.


def gross_error(point: Point) -> float:
    """The relative error from which a derivative in these tensors' own dtypes counts as wrong."""
    return {8: 1e-3, 4: 0.02}.get(min(x.real.itemsize for x in point), 0.25)


def chosen(model: torch.nn.Module, inputs: Any, number: int) -> tuple[Function, list[Tensor]]:
    """The function whose derivative is that output of `derivatives`, and its point."""
    function, given = as_function(model, inputs)
    if number == OWN_DTYPES:
        return of_variables(function, given)
    if number >= FIRST_ALONE:
        alone = [x for x in given if x.requires_grad][number - FIRST_ALONE]
        given = [x if x is alone else x.detach() for x in given]
    return of_variables(in_float64(function), [wide(x) for x in given])


def derivatives(model: Any, outer: Method, inner: Method | None = None) -> Callable[..., Any]:
    """In all variables in float64, the same in the model's own dtypes, and in each alone."""

    def one(inputs: Any, number: int, otherwise: Tensor | None = None) -> Tensor:
        try:
            scalar, arguments, direction = problem(*chosen(model, inputs, number), inner)
            return outer(scalar, direction)(*arguments).detach()
        except NotImplementedError:  # No kernel has the dtype, or no output needs the variable.
            if otherwise is None:
                raise
            return otherwise

    def call(*inputs: Any) -> list[Tensor]:
        variables = [x for x in as_function(model, inputs)[1] if x.requires_grad]
        is_exact = outer in (differences, long_differences) or all(wide(x) is x for x in variables)
        count = min(len(variables), _MOST_ALONE) if len(variables) > 1 else 0
        count *= sum(x.numel() for x in variables) <= _SMALL
        with torch.enable_grad():
            whole = one(inputs, 0)
            narrow = whole if is_exact else one(inputs, OWN_DTYPES, whole)
            if abs(narrow - whole) <= gross_error(variables) * (1 + abs(whole)):
                narrow = whole
            zero = torch.zeros_like(whole)
            return [whole, narrow, *(one(inputs, FIRST_ALONE + n, zero) for n in range(count))]

    return call
