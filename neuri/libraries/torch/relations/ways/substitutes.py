"""Modes that compute each call twice, and let the model go on with the second result.

A call that the second way refuses keeps its first result, so the model's other calls are still
compared.
"""

from collections.abc import Callable
from typing import Any

import torch


def operands_of(value: Any, kind: type = torch.Tensor) -> list[Any]:
    if isinstance(value, tuple | list | dict):
        parts = value.values() if isinstance(value, dict) else value
        return [x for part in parts for x in operands_of(part, kind)]
    return [value] if isinstance(value, kind) else []


def with_operands(change: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: with_operands(change, part) for key, part in value.items()}
    if type(value) in (tuple, list):
        return type(value)(with_operands(change, part) for part in value)
    return change(value) if isinstance(value, torch.Tensor) else value


def narrowed(wide: Any, result: Any) -> Any:
    """In the dtypes of the result."""
    dtypes = (y.dtype for y in operands_of(result))
    return with_operands(lambda y: y.to(next(dtypes, y.dtype)), wide)


def is_dense(x: torch.Tensor) -> bool:
    unusual = x.is_nested or x.is_quantized or x.is_meta or x.is_neg() or x._is_zerotensor()
    return x.layout == torch.strided and not unusual


def are_new(result: Any, arguments: Any) -> bool:
    """Whether the call made dense tensors of its own, from dense operands."""
    made, given = operands_of(result), operands_of(arguments)
    if not made or not all(map(is_dense, made + given)):
        return False
    return not any(torch._C._is_alias_of(y, x) for y in made for x in given)


def unless_refused(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except Exception as error:
        if "INTERNAL ASSERT" in str(error):
            raise
        return None


def substituted(result: Any, other: Any) -> Any:
    """The other's values with the result's strides, on which a later `view` may rely."""
    if isinstance(result, tuple | list) and isinstance(other, tuple | list):
        parts = [substituted(*pair) for pair in zip(result, other, strict=False)]
        return type(result)(parts) if len(result) == len(other) else result
    if not (isinstance(result, torch.Tensor) and isinstance(other, torch.Tensor)):
        return result
    alike = (result.shape, result.dtype) == (other.shape, other.dtype)
    return torch.empty_like(result).copy_(other) if alike else other


class EachOperator(torch.utils._python_dispatch.TorchDispatchMode):
    """For the ATen operators that make new tensors, and draw no random numbers."""

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if operator.is_view or operator._schema.is_mutable or operator.namespace != "aten":
            return operator(*args, **kwargs)
        may_draw = torch.Tag.nondeterministic_seeded in operator.tags
        state = torch.get_rng_state() if may_draw else None
        result = operator(*args, **kwargs)
        drew = state is not None and not state.equal(torch.get_rng_state())
        if drew or not are_new(result, (args, kwargs)):
            return result
        # Inside a dispatch mode, operators would otherwise ignore a lazy conjugation.
        with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.Conjugate, False):
            return self.chosen(result, self.again(operator, args, kwargs, result))

    def chosen(self, result: Any, other: Any) -> Any:
        return substituted(result, other)

    def again(self, operator: Any, args: Any, kwargs: Any, result: Any) -> Any:
        raise NotImplementedError


class EachFunction(torch.overrides.TorchFunctionMode):
    """For the functions that `others` has a counterpart of, where they make new tensors."""

    def __init__(self, others: dict[Any, Any]) -> None:
        super().__init__()
        self.others = others

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function not in self.others:
            return function(*args, **kwargs)
        state = torch.get_rng_state()
        result = function(*args, **kwargs)
        if not (state.equal(torch.get_rng_state()) and are_new(result, (args, kwargs))):
            return result
        other = unless_refused(self.again, self.others[function], args, kwargs, result)
        return substituted(result, other)

    def again(self, other: Any, args: Any, kwargs: Any, result: Any) -> Any:
        return other(*args, **kwargs)
