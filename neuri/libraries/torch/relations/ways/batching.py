"""Ways to apply a model to each member of a batch."""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def, no-untyped-call"

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.adapter.modes import Function, vjp
from neuri.libraries.torch.relations.ways.functions import as_function


def member(x: Tensor, number: int) -> Tensor:
    """Other values, in the same range, and as sorted, symmetric or triangular as they were."""
    if x.ndim and number:
        is_sorted = not x.is_complex() and bool((x.double().diff() >= 0).all())
        if x.ndim > 1 and x.shape[-1] == x.shape[-2] and is_inexact(x):
            x = x.flip(-1, -2).mT if number % 2 else x
        elif not is_sorted:
            x = x.roll(number, -1)
    return x * (1 - number / 16) if is_inexact(x) else x


def loop(function: Function, in_dims: Sequence[int | None], out_dims: int) -> Function:
    def call(*batch):
        pairs = list(zip(batch, in_dims, strict=True))
        size = next(x.shape[dim] for x, dim in pairs if dim is not None)
        results = [
            function(*(x if dim is None else x.select(dim, n) for x, dim in pairs))
            for n in range(size)
        ]
        return tuple(torch.stack(each, out_dims) for each in zip(*results, strict=True))

    return call


def contiguous_loop(function: Function, in_dims: Sequence[int | None], out_dims: int) -> Function:
    return loop(lambda *given: function(*(x.contiguous() for x in given)), in_dims, out_dims)


def with_gradients(function: Function, given: Sequence[Tensor]) -> Function:
    """It also gives the gradients of those of the given tensors that require one."""
    places = [n for n, x in enumerate(given) if x.requires_grad]

    def call(*members):
        def narrowed(*chosen):
            variables = dict(zip(places, chosen, strict=True))
            return function(*(variables.get(n, x) for n, x in enumerate(members)))

        return vjp(narrowed)(*(members[n] for n in places))

    return call


def over_batch(
    model: Any,
    mapper: Any,
    chosen: slice = slice(None),
    dims: Sequence[int] = (0,),
    out_dims: int = 0,
    size: int = 2,
    transform: Any = None,
) -> Any:
    """The chosen inputs and weights get a batch axis, at each of `dims` in turn."""

    def call(*inputs):
        function, given = as_function(model, inputs)
        batch = [x.detach() for x in given]
        in_dims: list[Any] = [None] * len(given)
        for n in range(len(given))[chosen]:
            in_dims[n] = min(dims[n % len(dims)], given[n].ndim)
            batch[n] = torch.stack([member(batch[n], k) for k in range(size)], in_dims[n])
        function = transform(function, given) if transform else function
        return mapper(function, tuple(in_dims), out_dims)(*batch)

    return call
