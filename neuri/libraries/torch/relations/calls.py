"""The calls that a model makes of PyTorch, each of which can be repeated as a function."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.utils._pytree import TreeSpec, tree_flatten, tree_leaves, tree_unflatten

from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.adapter.modes import Function
from neuri.libraries.torch.relations.ways.derivatives import Point


@dataclass(frozen=True)
class Recorded:
    function: Any
    leaves: list[Any]  # Of its arguments, as they were before the call.
    structure: TreeSpec

    @property
    def name(self) -> str:
        name = torch.overrides.resolve_name(self.function)
        return str(name or getattr(self.function, "__name__", "a call"))

    @property
    def operands(self) -> list[Tensor]:
        """Those that depend on the model's variables require a gradient."""
        return [x for x in self.leaves if isinstance(x, Tensor)]

    def __call__(self, *operands: Tensor) -> tuple[Tensor, ...]:
        """Its inexact results, Python's own numbers included."""
        copies = (x.clone() for x in operands)
        leaves = [next(copies) if isinstance(x, Tensor) else x for x in self.leaves]
        args, kwargs = tree_unflatten(leaves, self.structure)
        torch.default_generator.manual_seed(0)
        return _inexact(self.function(*args, **kwargs), args)


def _inexact(result: Any, args: Any) -> tuple[Tensor, ...]:
    """A call that returns nothing, as `x[0] = y`, gives its first argument."""
    leaves = tree_leaves(args[:1] if result is None else result)
    numbers = (Tensor, float, complex, np.ndarray)
    found = [
        x if isinstance(x, Tensor) else torch.tensor(np.array(x))
        for x in leaves
        if isinstance(x, numbers)
    ]
    return tuple(filter(is_inexact, found))


class _Recorder(torch.overrides.TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Recorded] = []
        self.overrides = False

    def note(self, tensors: Point) -> None:
        self.overrides |= any(isinstance(x.grad_fn, BackwardCFunction) for x in tensors)

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        leaves, structure = tree_flatten((args, kwargs))
        variables = [x for x in leaves if isinstance(x, Tensor) and x.requires_grad]
        self.note(variables)
        if not variables or (function is Tensor.clone and not kwargs):
            return function(*args, **kwargs)
        leaves = [
            x.detach().clone().requires_grad_(x.requires_grad) if isinstance(x, Tensor) else x
            for x in leaves
        ]
        result = function(*args, **kwargs)
        self.overrides |= "hook" in getattr(function, "__name__", "")
        if _inexact(result, args):
            if torch.is_grad_enabled():
                self.calls.append(Recorded(function, leaves, structure))
            else:
                self.overrides = True
        return result


def record(function: Function, point: Point) -> tuple[list[Recorded], bool]:
    """The calls that depend on the point, and whether the model overrides any derivative.

    It does that by a hook, by an `autograd.Function`, or by computing under `no_grad`.
    """
    variables = [x.detach().requires_grad_() for x in point]
    with _Recorder() as recorder:
        outputs = function(*variables)
    recorder.note(outputs)
    return recorder.calls, recorder.overrides
