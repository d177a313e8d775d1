"""Functions that the executor calls and that reproducers carry, so the two cannot drift apart.

The emitter copies their text, without annotations. They may use only `tf`, `np` and each other.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf


def any_extents(inputs: Sequence[Any]) -> list[Any]:
    return [tf.TensorSpec([None] * len(x.shape), x.dtype) for x in inputs]


def any_batch(inputs: Sequence[Any]) -> list[Any]:
    return [tf.TensorSpec([None, *x.shape[1:]] if len(x.shape) else [], x.dtype) for x in inputs]


def numbered(inputs: Sequence[Any]) -> list[Any]:
    return [tf.TensorSpec(x.shape, x.dtype, f"input_{n}") for n, x in enumerate(inputs)]


def tflite_converter(concrete: Any) -> Any:
    owner = tf.Module()  # Without one that holds the variables, it takes a deprecated path.
    owner.held = list(concrete.variables)
    return tf.lite.TFLiteConverter.from_concrete_functions([concrete], owner)


def to_tflite(model: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    return tflite_converter(tf.function(model).get_concrete_function(*numbered(inputs))).convert()


def load_tflite(content: bytes, xnnpack: bool) -> Any:
    kinds = tf.lite.experimental.OpResolverType
    resolver = kinds.AUTO if xnnpack else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=resolver)


def tflite_slots(interpreter: Any, side: str) -> Any:
    """A model with a signature lists its inputs and outputs in any order, but names them."""
    if not interpreter.get_signature_list():
        return getattr(interpreter, f"get_{side}_details")()
    slots = getattr(interpreter.get_signature_runner(), f"get_{side}_details")()
    return [slots[f"{side}_{n}"] for n in range(len(slots))]


def run_tflite(interpreter: Any, inputs: Sequence[Any]) -> list[Any]:
    slots = list(zip(tflite_slots(interpreter, "input"), inputs, strict=True))
    for slot, x in slots:
        if list(slot["shape"]) != list(x.shape):
            interpreter.resize_tensor_input(slot["index"], x.shape)
    interpreter.allocate_tensors()
    for slot, x in slots:
        if 0 not in x.shape:
            interpreter.set_tensor(slot["index"], np.asarray(x.numpy()))
    interpreter.invoke()
    return [
        np.zeros(slot["shape"], slot["dtype"])
        if 0 in slot["shape"]
        else interpreter.get_tensor(slot["index"])
        for slot in tflite_slots(interpreter, "output")
    ]


def in_high_precision(model: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    for real, imaginary in (tf.float64, tf.complex128), (tf.float32, tf.complex64):
        wide = [tf.cast(x, real) if x.dtype.is_floating else x for x in inputs]
        try:
            return model(*(tf.cast(x, imaginary) if x.dtype.is_complex else x for x in wide))
        except (tf.errors.OpError, TypeError):
            continue  # An op has no kernel for it.
    return model(*inputs)
