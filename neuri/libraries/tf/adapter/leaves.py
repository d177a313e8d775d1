"""The tensors and other leaves of a TensorFlow model's results."""

from functools import partial
from typing import Any

import tensorflow as tf

from neuri.libraries.common.leaves import leaves


def leaves_of(value: Any) -> list[Any]:
    flatten = partial(tf.nest.flatten, expand_composites=True)
    return leaves(value, flatten, (tf.Tensor, tf.Variable, tf.Module, tf.Operation, tf.TensorArray))
