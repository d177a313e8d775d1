"""Ways to run a model on several examples, which are made from its inputs."""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def, no-untyped-call"

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

Model: TypeAlias = Callable[..., Any]


def examples(x: Any) -> Any:
    """Three like x, stacked. Integers stay as they are, since they may be indices or sizes."""
    values = np.asarray(x.numpy())
    if x.dtype.is_floating or x.dtype.is_complex:
        return tf.constant(np.stack([values, np.flip(values), (values / 2).astype(values.dtype)]))
    return tf.constant(np.stack([values, np.flip(values) if x.dtype.is_bool else values, values]))


def of_example(model: Model, inputs: Sequence[Any], example: Sequence[Any], alone: int) -> Any:
    """The results for the example, then for each of its first tensors among the other inputs."""
    mixes = [[*inputs[:i], example[i], *inputs[i + 1 :]] for i in range(alone)]
    return tf.nest.flatten([model(*arguments) for arguments in [example, *mixes]])


def looped(model: Model, alone: int) -> Model:
    def call(*inputs):
        batch = [examples(x) for x in inputs]
        runs = [of_example(model, inputs, [x[n] for x in batch], alone) for n in range(3)]
        return [tf.stack(results) for results in zip(*runs, strict=True)]

    return call


def vectorized(model: Model, alone: int) -> Model:
    def call(*inputs):
        @tf.autograph.experimental.do_not_convert
        def body(example):
            return of_example(model, inputs, example, alone)

        return tf.vectorized_map(body, [examples(x) for x in inputs], warn=False)

    return call


def growing(inputs: Sequence[Any]) -> list[bool]:
    """Which inputs get more rows: those with the highest rank, and as many rows as the first."""
    first = max(inputs, key=lambda x: x.shape.rank).shape
    return [0 < x.shape.rank == first.rank and x.shape[0] == first[0] for x in inputs]


def copies(tensors: Sequence[Any], elements: int) -> int:
    """How often three examples are repeated. It is odd, so that a kernel's blocks leave a tail."""
    return int(elements // (3 * max(1, *(x.shape.num_elements() for x in tensors))) | 1)


def repeated(parts: Sequence[Any], count: int) -> Any:
    rows = tf.concat(parts, 0)
    return tf.gather(rows, np.tile(np.arange(rows.shape[0]), count))


def by_slices(model: Model, elements: int = 70_000) -> Model:
    def call(*inputs):
        pairs = zip(inputs, growing(inputs), strict=True)
        parts = [tf.unstack(examples(x)) if grows else [x] * 3 for x, grows in pairs]
        runs = [tf.nest.flatten(model(*example)) for example in zip(*parts, strict=True)]
        count = copies([*inputs, *runs[0]], elements)
        return [repeated(results, count) for results in zip(*runs, strict=True)]

    return call


def enlarged(model: Model, elements: int = 70_000) -> Model:
    def call(*inputs):
        count = copies([*inputs, *tf.nest.flatten(model(*inputs))], elements)
        pairs = zip(inputs, growing(inputs), strict=True)
        return model(*(repeated(tf.unstack(examples(x)), count) if g else x for x, g in pairs))

    return call
