"""Computes each operator from PyTorch's own definition of it in Python."""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def"

import functools
from typing import Any

import numpy as np
import torch

from neuri.libraries.torch.adapter.arrays import to_array
from neuri.libraries.torch.adapter.helpers import tensors
from neuri.libraries.torch.executor.rewrites import widen
from neuri.libraries.torch.relations.ways.substitutes import (
    EachFunction,
    EachOperator,
    narrowed,
    operands_of,
    unless_refused,
    with_operands,
)


class Decomposed(EachOperator):
    def again(self, operator: Any, args: Any, kwargs: Any, result: Any) -> Any:
        decomposition = torch._decomp.decomposition_table.get(operator)
        if decomposition is None:
            return None
        # Batch norm writes to its running statistics, though its schema does not say so.
        args, kwargs = with_operands(torch.Tensor.clone, (args, kwargs))
        other = unless_refused(decomposition, *args, **kwargs)
        if isinstance(result, tuple) and isinstance(other, tuple):
            # Further results may be buffers for the backward kernel, which each side fills its way.
            pairs = zip(result[1:], other[1:], strict=False)
            return other[0], *(z if types_of(y) == types_of(z) else y for y, z in pairs)
        return other


class Decompositions(torch.utils._python_dispatch.TorchDispatchMode):
    """Calls each operator's decomposition in its place."""

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return torch._decomp.decomposition_table.get(operator, operator)(*args, **(kwargs or {}))


class DecomposedInFloat64(Decomposed):
    def again(self, operator: Any, args: Any, kwargs: Any, result: Any) -> Any:
        args, kwargs = widened(args, kwargs)
        return narrowed(super().again(operator, args, kwargs, result), result)


class ByNumPy(Decomposed):
    """Where the kernel and its decomposition differ, NumPy's function of that name decides."""

    def again(self, operator: Any, args: Any, kwargs: Any, result: Any) -> Any:
        ours, theirs = (
            operands_of(result),
            operands_of(super().again(operator, args, kwargs, result)),
        )
        if all(map(are_close, ours, theirs)):
            return None
        function = getattr(np, operator.overloadpacket.__name__)
        arrays, options = with_operands(to_array, (args, kwargs))
        if isinstance(function, np.ufunc) and len(arrays) != function.nin:
            raise NotImplementedError("NumPy would take the further arguments for outputs")
        with np.errstate(all="ignore"):
            answer = torch.tensor(np.array(function(*arrays, **options)))
        return answer.to(result.dtype) if result.is_floating_point() else answer


def are_close(x: torch.Tensor, y: torch.Tensor) -> bool:
    alike = types_of(x) == types_of(y)
    return alike and np.allclose(to_array(x), to_array(y), 1e-3, 1e-5, equal_nan=True)


@functools.cache
def registered_references() -> dict[Any, Any]:
    """Those of `torch._refs` that are some operator's decomposition. Nothing relies on the rest."""
    from torch._prims.context import torch_to_refs_map

    names = {
        each.name().partition("::")[2].partition(".")[0]
        for each in torch._decomp.decomposition_table
    }
    return {
        f: ref for f, ref in torch_to_refs_map().items() if getattr(f, "__name__", None) in names
    }


class References(EachFunction):
    """For functions that are composed in C++, and so have no kernel for `Decomposed` to replace."""

    def __init__(self) -> None:
        super().__init__(registered_references())


class ReferencesInFloat64(References):
    def again(self, other: Any, args: Any, kwargs: Any, result: Any) -> Any:
        args, kwargs = widened(args, kwargs)
        return narrowed(super().again(other, args, kwargs, result), result)


def widened(args: Any, kwargs: Any) -> Any:
    return torch.utils._pytree.tree_map(widen, (args, kwargs))


def on_meta(operator: Any, args: Any, kwargs: Any) -> Any:
    def meta(x):
        return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")

    args, kwargs = with_operands(meta, (args, kwargs))
    return operator(*args, **({**kwargs, "device": "meta"} if "device" in kwargs else kwargs))


def on_fake_tensors(operator: Any, args: Any, kwargs: Any) -> Any:
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        return operator(*args, **kwargs)


def types_of(result: Any) -> list[Any]:
    return [(y.shape, y.dtype) for y in operands_of(result)]


class AsMetaKernels(EachOperator):
    """Each result gets the shape and dtype that its meta kernel predicts."""

    def again(self, operator: Any, args: Any, kwargs: Any, result: Any) -> Any:
        # A meta tensor has no device, and some kernels then assume a GPU. A fake tensor has one.
        for predict in (on_meta, on_fake_tensors):
            predicted = unless_refused(predict, operator, args, kwargs)
            if predicted is None or types_of(predicted) == types_of(result):
                return None
        types = iter(types_of(predicted))

        def retyped(y: torch.Tensor) -> torch.Tensor:
            shape, dtype = next(types, (y.shape, y.dtype))
            return y.to(dtype) if y.shape == shape else torch.zeros(shape, dtype=dtype)

        return with_operands(retyped, result)


def strides_that_matter(y: torch.Tensor) -> list[int]:
    if y.layout != torch.strided or y.is_nested or not y.numel():
        return []
    return [stride * (extent > 1) for stride, extent in zip(y.stride(), y.shape, strict=True)]


def strides_of(model: Any) -> Any:
    return lambda *inputs: [torch.tensor(strides_that_matter(y)) for y in tensors(model(*inputs))]


class InMetaStrides(EachOperator):
    """A result of row-major operands gets the strides that a fake tensor predicts."""

    def chosen(self, result: Any, other: Any) -> Any:
        return result if other is None else other

    def again(self, operator: Any, args: Any, kwargs: Any, result: Any) -> Any:
        if all(y.ndim < 2 for y in operands_of(result)):
            return None
        if not all(x.is_contiguous() and 1 not in x.shape for x in operands_of((args, kwargs))):
            return None
        predicted = unless_refused(on_fake_tensors, operator, args, kwargs)
        if predicted is None or types_of(predicted) != types_of(result):
            return None
        models = iter(operands_of(predicted))
        return with_operands(
            lambda y: y.new_empty_strided(y.shape, next(models).stride()).copy_(y), result
        )
