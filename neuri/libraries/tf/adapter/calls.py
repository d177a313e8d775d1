"""Calls a graph's nodes on tensors, eager or symbolic."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf

from neuri.errors import UserError
from neuri.graph.outcome import Result
from neuri.graph.program import Argument, Call, DType, Name, Node, Program, Ref, TensorType
from neuri.graph.uses import mapped, used_tensors
from neuri.libraries.common.control import refusal
from neuri.libraries.common.execution import as_declared, under_modes
from neuri.libraries.tf.adapter import allowed, control
from neuri.libraries.tf.data import errors
from neuri.stages.errors import raise_if_ours

DTYPES: dict[str, Any] = {name: tf.as_dtype(name) for name in allowed.DTYPES}
DTYPE_NAMES: dict[Any, str] = {dtype: name for name, dtype in DTYPES.items()}
# Our functions that do nothing but pass the graph's arguments to the library, or refuse the graph.
_LIBRARY_CALLS = frozenset(
    {
        "invoke",
        "absent",
        "too_few",
        "backward",
        "descend",
        "reset",
        "call_forward",
        "beyond_autograph",
    }
)


def tensor_type(tensor: Any) -> TensorType | None:
    """None for a dtype that a graph cannot name. The tensor is an eager one."""
    name = DTYPE_NAMES.get(tensor.dtype)
    return None if name is None else TensorType(name, tensor._shape_tuple())


def resolve(api: str) -> Callable[..., Any]:
    if api not in allowed.apis():
        raise UserError(f"{api} is not an allowed tensor operator")
    found: Callable[..., Any] | None = getattr(tf.raw_ops, api.removeprefix(allowed.PREFIX), None)
    return found or (lambda *args, **kwargs: absent(api))


def absent(what: str) -> NoReturn:
    raise NotImplementedError(f"TensorFlow {tf.__version__} has no {what}")


def too_few(count: int) -> NoReturn:
    raise ValueError(f"the call returned {count} tensors, and the graph needs more")


def call(node: Node, values: Sequence[Any]) -> list[Any]:
    """The tensors that the node returns, with `values[i]` for `Ref(i)`."""

    def convert(leaf: Argument) -> Any:
        kind = type(leaf)
        if kind is Ref:
            return values[leaf.index]
        if kind is Name:
            raise UserError(f"{leaf.path} is not an allowed constant")
        return (DTYPES.get(leaf.name) or absent(leaf.name)) if kind is DType else leaf

    keywords = {
        key: values[each.index] if type(each) is Ref else mapped(each, convert)  # This is hot.
        for key, each in node.kwargs.items()
    }
    result = invoke(resolve(node.api), node.args and mapped(node.args, convert), keywords)
    return tf.nest.flatten(result) if isinstance(result, tuple | list) else [result]


def classify(error: BaseException, node: int | None = None) -> Result:
    """Raises the error again if it is ours."""
    raise_if_ours(error, "neuri.libraries.", _LIBRARY_CALLS)
    return errors.EAGER.result(error, node, errors.tidy)


def invoke(function: Callable[..., Any], args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    return function(*args, **keywords)


def _wrap(mode: Call, function: Callable[..., Any]) -> Any:
    if problem := refusal(mode):
        raise UserError(problem)
    return getattr(control, mode.name)(function, *mode.args, **mode.kwargs)


results = partial(under_modes, wrap=_wrap)


def run_nodes(program: Program, sources: Sequence[Any]) -> list[Any]:
    """Every tensor of the program by number, given its sources. It works under `tf.function`."""
    values = list(sources)
    for node in program.nodes:
        outputs = call(node, values)
        missing = range(len(values) + len(outputs), len(values) + len(node.outputs))
        if missing and not used_tensors(program).isdisjoint(missing):
            too_few(len(outputs))
        values += as_declared(node, outputs)
    return values


def array_of(tensor: Any) -> Any:
    """The values of an eager tensor. `np.asarray` alone fails on a 0-d one of some dtypes."""
    return np.asarray(tensor.numpy())
