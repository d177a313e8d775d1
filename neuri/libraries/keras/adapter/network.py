"""A graph's layers, built with weights that are the same on every backend, and their calls."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import keras
import numpy as np

from neuri.errors import UserError
from neuri.graph.outcome import Result
from neuri.graph.program import Argument, DType, Node, Program, Ref, TensorType
from neuri.graph.uses import mapped
from neuri.libraries.common import dtypes
from neuri.libraries.keras.adapter import allowed, helpers
from neuri.libraries.keras.adapter.policies import constructions, fixed_training, layer_dtypes
from neuri.libraries.keras.data import errors
from neuri.stages.errors import raise_if_ours

# Our functions that do nothing but pass the graph's arguments to the library.
_LIBRARY_CALLS = frozenset(
    {"invoke", "absent", "seeded", "tensor", "objective", "backward", "descend"}
)


def array(value: Any) -> Any:
    """A tensor's values. bfloat16 comes as float32."""
    if keras.backend.standardize_dtype(value.dtype) == "bfloat16":
        value = keras.ops.cast(value, "float32")
    return np.array(keras.ops.convert_to_numpy(value))


def tensor_type(tensor: Any) -> TensorType | None:
    """None for a dtype that a graph cannot name."""
    dtype = keras.backend.standardize_dtype(tensor.dtype)
    return TensorType(dtype, tuple(tensor.shape)) if dtype in dtypes.NAMES else None


def reseed(seed: int) -> None:
    """Seeds layers as `keras.utils.set_random_seed` does, without importing TensorFlow."""
    random.seed(seed)  # A layer without a seed draws one from here.
    np.random.seed(seed)
    if keras.backend.backend() == "torch":
        import torch

        torch.default_generator.manual_seed(seed)  # Its unseeded dropout uses this.


@cache
def resolve(api: str) -> Callable[..., Any]:
    if api not in allowed.apis():
        raise UserError(f"{api} is not an allowed layer or operator")
    _, module, name = api.split(".")
    return getattr(getattr(keras, module), name, None) or (lambda *args, **kwargs: absent(api))


def absent(api: str) -> None:
    raise NotImplementedError(f"Keras {keras.__version__} has no {api}")


def substitute(argument: Argument, values: Sequence[Any] | Mapping[int, Any]) -> Any:
    """The argument, or a dict of them, as Keras takes it."""

    def convert(leaf: Argument) -> Any:
        if type(leaf) is Ref:
            return values[leaf.index]
        return leaf.name if type(leaf) is DType else leaf

    return mapped(argument, convert)


def classify(error: BaseException, node: int | None = None) -> Result:
    """Raises the error again if it is ours."""
    raise_if_ours(error, "neuri.", _LIBRARY_CALLS)
    return errors.BACKENDS.result(error, node, errors.tidy)


def invoke(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Marks a call of the library, so that `classify` counts its errors as Keras's."""
    return function(*args, **kwargs)


def construct(node: Node, dtype: str) -> Any:
    """The node's layer, not yet built."""
    inner: list[Any] = []
    for api, keywords in constructions(node, dtype):
        inner = [invoke(resolve(api), *inner, **keywords, dtype=dtype)]
    return inner[0]


def call(node: Node, layer: Any, values: Sequence[Any], training: bool) -> list[Any]:
    """The tensors that a node returns. Its layer, if it has one, is built on the first call."""
    args, kwargs = substitute((node.args, node.kwargs), values)
    if layer is None:
        return helpers.tensors(invoke(resolve(node.api), *args, **kwargs))
    if not layer.built:
        helpers.seeded(layer, *map(helpers.shape_of, args))
    fixed = fixed_training(node)
    kwargs["training"] = training if fixed is None else fixed
    return helpers.tensors(invoke(layer, *args, **kwargs))


@contextmanager
def without_initialisers() -> Iterator[None]:
    """Layers built meanwhile skip their initialisers, which cost JAX a compile each."""
    variable = keras.Variable
    original = variable._initialize_with_initializer

    def start_at_zero(self: Any, initializer: Any) -> None:
        # The state of a seed generator comes from a plain function, and is not set again later.
        if isinstance(initializer, keras.Initializer):
            original(self, lambda shape, dtype: helpers.tensor(np.zeros(shape, dtype)))
        else:
            original(self, initializer)

    variable._initialize_with_initializer = start_at_zero
    try:
        yield
    finally:
        variable._initialize_with_initializer = original


class Network:
    """A graph's layers, built on first use. It costs far less than the emitted `Model`."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.layers: dict[int, Any] = {}  # By node, as far as they have been needed.
        self._dtypes = layer_dtypes(program)

    def layer(self, index: int) -> Any:
        """None for a node that is not a layer. `helpers.seeded` builds it without a call."""
        node = self.program.nodes[index]
        if node.layer and index not in self.layers:
            self.layers[index] = construct(node, self._dtypes[index])
        return self.layers.get(index)

    def call_node(self, index: int, values: Sequence[Any], training: bool) -> list[Any]:
        return call(self.program.nodes[index], self.layer(index), values, training)
