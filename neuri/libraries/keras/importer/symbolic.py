"""Finds the calls of a live model, by running it on symbolic tensors."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import keras

from neuri.errors import UserError
from neuri.libraries.common.leaves import is_numeric, leaves, type_names
from neuri.libraries.common.model_file import ModelFile
from neuri.libraries.common.recipes import SEED
from neuri.libraries.keras.adapter import network
from neuri.libraries.keras.importer.blueprint import (
    INPUT,
    PASS,
    Blueprint,
    LayerCall,
    Spec,
    Wire,
    explicit,
    wires_in,
)


def read(path: Path) -> Blueprint:
    file = ModelFile(path, lambda: network.reseed(SEED))
    examples = file.inputs()
    with network.without_initialisers():
        model = file.model()
        with file.blamed("calling the model on symbolic tensors"):
            outputs = _call(model, keras.tree.map_structure(_stand_in, examples))
        results = leaves([outputs], iter, (keras.KerasTensor, keras.Variable, keras.Operation))
        walk = _Walk()
        walk.blueprint.outputs = [*wires_in(walk.wired(results))]
        walk.blueprint.skipped = type_names(filter(_may_hide_tensors, results))
        walk.finish()
    if not walk.blueprint.outputs:
        raise UserError(f"{path}: the model returns no tensor that Keras computed")
    return walk.blueprint


def _may_hide_tensors(leaf: Any) -> bool:
    return not (hasattr(leaf, "shape") or is_numeric(leaf) or isinstance(leaf, str))


def _stand_in(example: Any) -> Any:
    if not hasattr(example, "shape"):
        return example
    dtype = keras.backend.standardize_dtype(example.dtype)
    # NumPy's default, which a layer narrows to its own dtype.
    dtype = "float32" if dtype == "float64" and not keras.ops.is_tensor(example) else dtype
    return keras.Input(batch_shape=tuple(example.shape), dtype=dtype)


def _call(model: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    """A model takes its inputs one by one, or else together."""
    try:
        return model(*inputs)
    except Exception as error:
        if not isinstance(model, keras.Layer):
            raise
        with suppress(Exception):
            return model(list(inputs))
        raise error


def _is_keras_own(operation: Any) -> bool:
    return type(operation).__module__.startswith(("keras.src.layers.", "keras.src.ops."))


def call_of(operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> LayerCall:
    kind = type(operation).__name__
    if not _is_keras_own(operation) or kind == "Lambda":
        return LayerCall(operation.name, kind, {}, args, kwargs, custom=True)
    config = keras.saving.serialize_keras_object(operation)["config"]
    return LayerCall(operation.name, kind, config, args, kwargs)


class _Walk:
    """Goes back from tensors to the calls that made them."""

    def __init__(self) -> None:
        self.blueprint = Blueprint()
        self._waiting: list[Any] = []

    def wired(self, value: Any) -> Any:
        def wire(leaf: Any) -> Any:
            if not isinstance(leaf, keras.KerasTensor):
                return leaf
            operation, number, index = leaf._keras_history
            node = operation._inbound_nodes[number]
            self._waiting.append(node)
            return Wire(node, index, Spec(leaf.dtype, tuple(leaf.shape)))

        return keras.tree.map_structure(wire, value)

    def finish(self) -> None:
        while self._waiting:
            node = self._waiting.pop()
            if node not in self.blueprint.calls:
                self.blueprint.calls[node] = self._call_at(node)

    def _call_at(self, node: Any) -> LayerCall:
        operation, args, kwargs = node.operation, node.arguments.args, node.arguments.kwargs
        if node.is_input:
            [tensor] = node.outputs
            return LayerCall(
                operation.name, INPUT, {"spec": Spec(tensor.dtype, tuple(tensor.shape))}
            )
        if not _is_keras_own(operation) or isinstance(operation, keras.layers.Lambda):
            # A model or a custom layer is made of others, unless it needs real values.
            with suppress(Exception):
                inner = keras.tree.flatten(operation.call(*args, **kwargs))
                if all(isinstance(each, keras.KerasTensor) for each in inner):
                    return LayerCall(operation.name, PASS, args=tuple(self.wired(inner)))
        return call_of(operation, tuple(self.wired(args)), self.wired(explicit(kwargs)))
