"""Turns what a graph's code returns into tensors. Scripts carry this text."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


@tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
def tensors_in(value: Any, depth: int = 12) -> list[Any]:
    """The tensors, numbers and strings in it, in order. A traced function returns only tensors."""
    if tf.is_tensor(value) or isinstance(value, (bool, float, complex)):
        return [tf.convert_to_tensor(value)]
    if isinstance(value, int) and abs(value) < 2**31:
        return [tf.constant(int(value))]
    if value is None or isinstance(value, (int, str, range)):
        return [tf.constant(list(str(value).encode()), tf.int32)]
    if isinstance(value, (set, frozenset)):
        value = sorted(repr(each) for each in value if isinstance(each, (int, str)))
    elif isinstance(value, dict):
        value = list(value.items())
    elif not isinstance(value, (list, tuple)) and type(value).__name__ != "deque":
        fields = {} if isinstance(value, tf.TensorArray) else getattr(value, "__dict__", {})
        value = [fields[key] for key in sorted(fields) if not key.startswith(("_", "autograph"))]
    return [each for part in value if depth for each in tensors_in(part, depth - 1)]


def as_function(model: Any) -> Callable[..., list[Any]]:
    """It gives the model's results, and then its variables as they are after the call."""
    variables = [each for each in vars(model).values() if isinstance(each, tf.Variable)]

    def call_forward(*inputs: Any) -> list[Any]:
        return list(tensors_in([model.forward(*inputs), variables]))

    return call_forward
