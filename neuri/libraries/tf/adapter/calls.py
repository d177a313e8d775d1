"""Calls a graph's nodes on tensors, eager or symbolic."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf

from neuri.errors import UserError
from neuri.graph.program import Argument, DType, Name, Node, Program, Ref, TensorType
from neuri.libraries.common.control import CONTROL, refusal
from neuri.libraries.tf.adapter import allowed, control

DTYPES: dict[str, Any] = {name: tf.as_dtype(name) for name in allowed.DTYPES}
DTYPE_NAMES: dict[Any, str] = {dtype: name for name, dtype in DTYPES.items()}


def tensor_type(tensor: Any) -> TensorType | None:
    """None for a dtype that a graph cannot name. The tensor is an eager one."""
    name = DTYPE_NAMES.get(tensor.dtype)
    return None if name is None else TensorType(name, tensor._shape_tuple())


@cache
def resolve(api: str) -> Callable[..., Any]:
    if api not in allowed.apis():
        raise UserError(f"{api} is not an allowed tensor operator")
    found: Callable[..., Any] | None = getattr(tf.raw_ops, api.removeprefix(allowed.PREFIX), None)
    return found or (lambda *args, **kwargs: absent(api))


def absent(what: str) -> NoReturn:
    raise NotImplementedError(f"TensorFlow {tf.__version__} has no {what}")


def substitute(argument: Argument, values: Sequence[Any]) -> Any:
    kind = type(argument)
    if kind is Ref:
        return values[argument.index]
    if kind is list or kind is tuple:
        return kind([substitute(each, values) for each in argument])
    if kind is DType:
        return DTYPES.get(argument.name) or absent(argument.name)
    if kind is Name:
        raise UserError(f"{argument.path} is not an allowed constant")
    return argument


def call(node: Node, values: Sequence[Any]) -> list[Any]:
    """The tensors that the node returns, with `values[i]` for `Ref(i)`."""
    keywords = {key: substitute(each, values) for key, each in node.kwargs.items()}
    result = invoke(resolve(node.api), substitute(node.args, values), keywords)
    return tf.nest.flatten(result) if isinstance(result, tuple | list) else [result]


def invoke(function: Callable[..., Any], args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    return function(*args, **keywords)


def as_declared(node: Node, outputs: list[Any]) -> list[Any]:
    """As many outputs as the node names, with None for one that the op did not return."""
    declared = len(node.outputs)
    return outputs[:declared] + [None] * (declared - len(outputs))


def under_modes(
    program: Program, sources: Sequence[Any], run: Callable[[list[Any]], Sequence[Any]]
) -> list[Any]:
    """The program's results. `run` gives every tensor by number, from the sources."""
    places = [index for index, each in enumerate(program.sources) if each.role == "input"]

    def body(*inputs: Any) -> tuple[Any, ...]:
        given = dict(zip(places, inputs, strict=True))
        values = run([given.get(*each) for each in enumerate(sources)])
        return tuple(values[index] for index in program.returns)

    function = body
    for mode in reversed(program.modes):
        if problem := refusal(mode, CONTROL):
            raise UserError(problem)
        function = getattr(control, mode.name)(function, *mode.args, **mode.kwargs)
    return list(function(*(sources[index] for index in places)))


def run_nodes(program: Program, sources: Sequence[Any]) -> list[Any]:
    """Every tensor of the program by number, given its sources. It works under `tf.function`."""
    values = list(sources)
    for node in program.nodes:
        values += as_declared(node, call(node, values))
    return values


def array_of(tensor: Any) -> Any:
    """The values of an eager tensor. `np.asarray` alone fails on a 0-d one of some dtypes."""
    return np.asarray(tensor.numpy())
