"""Other forms in which to call a model's functions, layers and optimisers."""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def"

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch

from neuri.libraries.torch.relations.ways.substitutes import (
    EachFunction,
    EachOperator,
    are_new,
    narrowed,
    substituted,
    unless_refused,
)


def row_major(x: torch.Tensor) -> torch.Tensor:
    return x.new_full(x.shape, 3)  # A kernel must overwrite these values.


def wider(x: torch.Tensor) -> torch.Tensor:
    dtype = {torch.float32: torch.float64, torch.complex64: torch.complex128}.get(x.dtype)
    return x.new_full(x.shape, 3, dtype=dtype)


def transposed(x: torch.Tensor) -> torch.Tensor:
    return x.new_full(x.shape[::-1], 3).permute([*range(x.ndim)][::-1])


def conjugated(x: torch.Tensor) -> torch.Tensor:
    return (row_major(x.mT).mT if x.ndim > 1 else row_major(x)).conj()


def with_gaps(x: torch.Tensor) -> torch.Tensor:
    """A slice of a larger tensor, of which no two axes can be merged."""
    larger = x.new_full([*(n + (n > 1) for n in x.shape), 2], 3)
    return larger[(*(slice(n) for n in x.shape), 1)]


def documents(function: Any, keyword: str) -> bool:
    """Whether its signature has the keyword. That of a native function is in its docstring."""
    if inspect.isfunction(function) and keyword in inspect.signature(function).parameters:
        return True
    return f"{keyword}=None)" in (function.__doc__ or "")


class IntoBuffer(EachFunction):
    """`like` makes the tensor that a call writes to."""

    def __init__(
        self, others: dict[Any, Any], like: Callable[[torch.Tensor], torch.Tensor]
    ) -> None:
        super().__init__(others)
        self.like = like


class IntoOut(IntoBuffer):
    """Calls each function with `out=`."""

    def again(self, other: Any, args: Any, kwargs: Any, result: Any) -> Any:
        if not documents(other, "out"):
            return None
        out = (
            self.like(result) if isinstance(result, torch.Tensor) else tuple(map(self.like, result))
        )
        other(*args, **{**kwargs, "out": out})
        return narrowed(out, result)


class InPlace(IntoBuffer):
    """Calls each function's in-place form on a copy of its first operand."""

    def again(self, other: Any, args: Any, kwargs: Any, result: Any) -> Any:
        x, *rest = args
        is_in_place = other.__name__.endswith("_") or "inplace" in kwargs
        if not is_in_place or (x.shape, x.dtype) != (result.shape, result.dtype):
            return None  # A second plain call would update a layer's statistics again.
        target = self.like(x).copy_(x)
        version = target._version
        other(target, *rest, **({**kwargs, "inplace": True} if "inplace" in kwargs else kwargs))
        return target if target._version > version else None


def shared_options(layer: Any, function: Any) -> set[str] | None:
    """What a class of layers is constructed with. None unless the function takes it all."""
    names = inspect.signature(layer).parameters.keys() - {"size_average", "reduce"}
    if inspect.isfunction(function) and names <= inspect.signature(function).parameters.keys():
        return names
    return None


@contextlib.contextmanager
def layers_as_functions(functions: dict[Any, Any]) -> Iterator[None]:
    def again(layer, inputs, kwargs, result):
        if type(layer) not in functions or kwargs or not are_new(result, inputs):
            return None
        function = functions[type(layer)]
        if (names := shared_options(type(layer), function)) is None:
            return None
        options = {name: getattr(layer, name, None) for name in names}
        if "training" in inspect.signature(function).parameters:
            options["training"] = layer.training
        with torch.random.fork_rng([]):
            state = torch.get_rng_state()
            other = unless_refused(function, *inputs, **options)
            drew = not state.equal(torch.get_rng_state())
        return None if drew else substituted(result, other)

    with torch.nn.modules.module.register_module_forward_hook(again, with_kwargs=True):
        yield


class ForeachAsLoop(EachOperator):
    def again(self, operator: Any, args: Any, kwargs: Any, result: Any) -> Any:
        name = operator.overloadpacket.__name__
        if not name.startswith("_foreach_"):
            return None
        columns = [x if isinstance(x, list) else [x] * len(result) for x in args]
        plain = getattr(torch.ops.aten, name.removeprefix("_foreach_"), None)
        return unless_refused(lambda: [plain(*row, **kwargs) for row in zip(*columns, strict=True)])  # type: ignore[misc]


@contextlib.contextmanager
def optimizers(foreach: bool = False, fused: bool = False) -> Iterator[None]:
    """Every optimiser that has these kernels steps with them, whatever it was given."""

    def choose(optimizer, *_):
        for group in optimizer.param_groups:
            group.update({k: v for k, v in (("foreach", foreach), ("fused", fused)) if k in group})

    from torch.optim.optimizer import register_optimizer_step_pre_hook

    with register_optimizer_step_pre_hook(choose):
        yield
