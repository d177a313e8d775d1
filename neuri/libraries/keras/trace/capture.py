"""Records the calls that some code makes of Keras's layers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

import keras
import numpy as np

from neuri.graph.program import Ref, TensorType
from neuri.libraries.common.tracing import Trace
from neuri.libraries.keras.importer.blueprint import explicit
from neuri.libraries.keras.importer.configs import LeftOut, node_of
from neuri.libraries.keras.importer.symbolic import call_of

_OPEN_EXTENT = 4


@contextmanager
def tracing(keep: Callable[[Trace], None]) -> Iterator[None]:
    """Gives `keep` each call that a node can express, whether its tensors are real or symbolic."""
    original = keras.Layer.__call__

    def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
        with suppress(LeftOut):
            keep(_trace(layer, args, kwargs))
        return original(layer, *args, **kwargs)

    with mock.patch.object(keras.Layer, "__call__", call):
        yield


def _trace(layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Trace:
    types: list[TensorType] = []

    def refer(leaf: Any) -> Any:
        if not hasattr(leaf, "shape"):
            return leaf
        dtype = keras.backend.standardize_dtype(leaf.dtype)
        if keras.backend.is_float_dtype(dtype):
            dtype = layer.compute_dtype  # The layer casts to it.
        types.append(TensorType(dtype, tuple(_OPEN_EXTENT if n is None else n for n in leaf.shape)))
        return Ref(len(types) - 1)

    args, kwargs = keras.tree.map_structure(refer, (args, explicit(kwargs)))
    node = node_of(call_of(layer, args, kwargs), [])
    assert node.layer is not None
    # A traced or symbolic tensor has no values, and only an embedding cares which it gets.
    bound, random = node.layer.kwargs.get("input_dim", 2), np.random.default_rng(0)
    values = (
        random.standard_normal(shape) if "float" in dtype else random.integers(0, bound, shape)
        for dtype, shape in types
    )
    return Trace(node, tuple(types), tuple(values))
