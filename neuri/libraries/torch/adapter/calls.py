"""Calls one node: finds its function, converts its arguments and builds its layer."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from operator import attrgetter
from typing import Any

import torch

from neuri.errors import UserError
from neuri.graph.program import Argument, DType, Layer, Name, Ref
from neuri.libraries.common.recipes import SEED
from neuri.libraries.torch.adapter import allowed, helpers
from neuri.libraries.torch.adapter.tensors import DTYPES

_PLAIN = frozenset({int, float, bool, str, complex, type(None), type(...)})

Keywords = dict[str, Any]


@cache
def resolve(api: str) -> Callable[..., Any]:
    if api not in allowed.apis():
        raise UserError(f"{api} is not an allowed tensor operator")
    if api in allowed.PROPERTIES:
        return attrgetter(api.rpartition(".")[2])
    try:
        return _look_up(api)  # type: ignore[no-any-return]
    except AttributeError:
        return lambda *args, **kwargs: _absent(api)


def is_absent(api: str) -> bool:
    try:
        _look_up(api)
    except AttributeError:
        return True
    return False


def _look_up(path: str) -> Any:
    return reduce(getattr, path.split(".")[1:], torch)


def _absent(api: str) -> None:
    raise NotImplementedError(f"torch {torch.__version__} has no {api}")


def substitute(arguments: Sequence[Argument], values: Sequence[Any]) -> list[Any]:
    """The arguments as torch takes them."""
    return [
        values[each.index]
        if (kind := type(each)) is Ref
        else each
        if kind in _PLAIN
        else _convert(each, values)
        for each in arguments
    ]


def substitute_keywords(keywords: Keywords, values: Sequence[Any]) -> Keywords:
    return dict(zip(keywords, substitute([*keywords.values()], values), strict=True))


def layer_arguments(layer: Layer, values: Sequence[Any]) -> tuple[list[Any], Keywords, Keywords]:
    args, kwargs = substitute(layer.args, values), substitute_keywords(layer.kwargs, values)
    return args, kwargs, layer.state and substitute_keywords(layer.state, values)


def _convert(argument: Argument, values: Sequence[Any]) -> Any:
    kind = type(argument)
    if kind is list:
        return substitute(argument, values)
    if kind is tuple:
        return tuple(substitute(argument, values))
    if kind is slice:
        return slice(*substitute((argument.start, argument.stop, argument.step), values))
    if kind is DType or kind is Name:
        return constant(argument)
    raise TypeError(f"{argument!r} is not an argument")


def constant(argument: DType | Name) -> Any:
    if isinstance(argument, DType):
        return DTYPES[argument.name]
    if argument.path not in allowed.CONSTANTS:
        raise UserError(f"{argument.path} is not an allowed constant")
    return _look_up(argument.path)


def invoke(function: Callable[..., Any], args: Sequence[Any], kwargs: Keywords) -> Any:
    result = function(*args, **kwargs)
    if result is NotImplemented:
        raise TypeError("unsupported operand types")  # As `x + y` would raise.
    return result


def build_layer(kind: Callable[..., Any], args: Sequence[Any], kwargs: Keywords) -> torch.nn.Module:
    """Builds a layer from the fixed seed, and leaves the generator as it was."""
    generator = torch.default_generator
    before = generator.get_state()
    generator.manual_seed(SEED)
    try:
        return kind(*args, **kwargs)
    finally:
        generator.set_state(before)


def fit_layer(layer: torch.nn.Module, args: Sequence[Any], kwargs: Keywords) -> None:
    """Gives a new layer its dtype. Module.to is slow, and most layers have nothing to convert."""
    if layer._parameters or layer._buffers or layer._modules:
        helpers.in_dtype_of(layer, *args, *kwargs.values())


def bind(layer: torch.nn.Module, state: Keywords) -> None:
    for key, value in state.items():
        if key == "training":
            layer.train(value)
            continue
        path, _, name = key.rpartition(".")
        owner = layer.get_submodule(path)
        if name in owner._parameters:
            owner._parameters[name] = value  # setattr would insist on a Parameter.
        else:
            setattr(owner, name, value)
