"""Other ways to run a model in eager mode that must give the same results.

Reproducers carry the text of these, so they may use only torch and each other.
"""

from typing import Any

import torch


def widen(value: Any) -> Any:
    """A tensor or dtype in 64 bits. Strides are kept, which `double()` does not promise."""
    if isinstance(value, torch.dtype):
        wide = torch.complex128 if value.is_complex else torch.float64
        return wide if value.is_floating_point or value.is_complex else value
    if not isinstance(value, torch.Tensor) or widen(value.dtype) == value.dtype:
        return value
    if value.is_mkldnn:
        wide = value.detach().to_dense().double()
    elif value.layout != torch.strided or value.is_conj() or value.is_neg() or not value.numel():
        wide = value.detach().to(widen(value.dtype))
    else:
        size = value.untyped_storage().nbytes() // value.element_size()
        storage = value.detach().as_strided([size], [1], 0).to(widen(value.dtype))
        wide = storage.as_strided(value.shape, value.stride(), value.storage_offset()).detach()
    return wide.requires_grad_(value.requires_grad)


def shared_widen(value: Any) -> Any:
    """As `widen`, for inputs and weights. Those that were one tensor, or shared storage, still do.

    A tensor and its storage each remember their wide twin, which ends with them.
    """
    if not isinstance(value, torch.Tensor) or widen(value.dtype) == value.dtype:
        return value
    if value.layout != torch.strided or value.is_conj() or value.is_neg() or not value.numel():
        return widen(value)
    if not hasattr(value, "wide"):
        storage: Any = value.untyped_storage()
        if not hasattr(storage, "wide"):
            size = storage.nbytes() // value.element_size()
            storage.wide = widen(value.detach().as_strided([size], [1], 0))
        wide = storage.wide.as_strided(value.shape, value.stride(), value.storage_offset())
        vars(value)["wide"] = wide.detach().requires_grad_(value.requires_grad)
    return vars(value)["wide"]


class Float64(torch.utils._python_dispatch.TorchDispatchMode):
    """Keeps every floating-point tensor that the model makes in 64 bits."""

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operator is torch.ops.aten.view.dtype:
            raise NotImplementedError("the bits of a value depend on its precision")
        args, kwargs = torch.utils._pytree.tree_map(widen, (args, kwargs or {}))
        try:
            result = operator(*args, **kwargs)
        except RuntimeError:
            if operator._schema.is_mutable or operator.is_view:
                raise
            # A few operators take only float32, and the others should still run in 64 bits.
            args, kwargs = torch.utils._pytree.tree_map(in_float32, (args, kwargs))
            result = operator(*args, **kwargs)
        return torch.utils._pytree.tree_map(widen, result)


def in_float32(value: Any) -> Any:
    return value.float() if getattr(value, "dtype", None) == torch.float64 else value


def contiguous(value: Any) -> Any:
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return value
    copy = value.detach().clone(memory_format=torch.contiguous_format)
    return copy.requires_grad_(value.requires_grad)


class OutOfPlace(torch.overrides.TorchFunctionMode):
    """Computes each `x.op_(...)` and `op(..., out=x)` out of place, and copies that into `x`."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        target: Any = None
        result: Any = None
        if kwargs.get("out") is not None:
            plain = {key: value for key, value in kwargs.items() if key != "out"}
            target, result = kwargs["out"], function(*args, **plain)
        elif kwargs.get("inplace") and args:
            plain = {**kwargs, "inplace": False}
            target, result = args[0], function(args[0].clone(), *args[1:], **plain)
        elif name.endswith("_") and args and callable(getattr(torch.Tensor, name[:-1], None)):
            # The backward pass may need the operands as they were.
            operands = [each.clone() if each is args[0] else each for each in args]
            target, result = args[0], getattr(torch.Tensor, name[:-1])(*operands, **kwargs)
        several = isinstance(target, tuple | list)
        pairs = [*zip(target, result, strict=False)] if several else [(target, result)]
        if name == "detach_" or not all(can_take(*pair, "out" in kwargs) for pair in pairs):
            return function(*args, **kwargs)
        written = [(x if x.shape == y.shape else x.resize_(y.shape)).copy_(y) for x, y in pairs]
        return type(result)(written) if several else written[0]


def can_take(target: Any, result: Any, resizes: bool) -> bool:
    if not isinstance(result, torch.Tensor) or result._is_view() or result.dtype != target.dtype:
        return False
    return bool(result.shape == target.shape or (resizes and not target.numel()))
