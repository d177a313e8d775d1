"""Ways to differentiate a model. Each gives one vector for each of the model's results.

Element i is that result's derivative by the i-th watched input, along `direction` and summed with
`weights`. `watched` has the places of those inputs, or is None for all inexact ones.
"""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def, no-untyped-call"

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

Model: TypeAlias = Callable[..., Any]
Watched: TypeAlias = Sequence[int] | None


def inexact(x: Any) -> bool:
    return bool(x.dtype.is_floating or x.dtype.is_complex)


def places(inputs: Sequence[Any], watched: Watched) -> Sequence[int]:
    return [i for i, x in enumerate(inputs) if inexact(x)] if watched is None else watched


def widest(model: Model, inputs: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The inputs in the highest precision that the model takes, and its results."""
    for real, imaginary in (tf.float64, tf.complex128), (tf.float32, tf.complex64):
        wide = [tf.cast(x, real) if x.dtype.is_floating else x for x in inputs]
        wide = [tf.cast(x, imaginary) if x.dtype.is_complex else x for x in wide]
        try:
            return wide, tf.nest.flatten(model(*wide))
        except (tf.errors.OpError, TypeError, ValueError):
            continue  # An op has no kernel for it.
    return list(inputs), tf.nest.flatten(model(*inputs))


def precision(tensors: Sequence[Any]) -> Any:
    wide = all(x.dtype.real_dtype == tf.float64 for x in tensors if inexact(x))
    return tf.float64 if wide else tf.float32


def step(tensors: Sequence[Any]) -> float:
    return 1e-6 if precision(tensors) == tf.float64 else 2e-3


def random_like(x: Any, seed: int) -> Any:
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *x.shape))
    return real + 1j * imaginary if x.dtype.is_complex else real


def direction(x: Any, seed: int) -> Any:
    values = np.asarray(x.numpy()).astype(complex if x.dtype.is_complex else float)
    v = random_like(x, seed) * np.maximum(1, np.nan_to_num(np.abs(values), posinf=1))
    is_square = values.ndim > 1 and values.shape[-1] == values.shape[-2]
    if is_square and np.allclose(values, values.swapaxes(-1, -2).conj(), 1e-3):
        v = (v + v.swapaxes(-1, -2).conj()) / 2  # An op may require a Hermitian matrix.
    return tf.constant(np.asarray(v).astype(x.dtype.as_numpy_dtype))


def weights(y: Any, number: int) -> Any:
    return tf.constant(np.asarray(random_like(y, 1000 + number)).astype(y.dtype.as_numpy_dtype))


def dot(a: Any, b: Any) -> Any:
    """The real inner product. A derivative that is None counts as zero."""
    if a is None:
        return tf.constant(0, tf.float64)
    if a.dtype.is_complex:
        return dot(tf.math.real(a), tf.math.real(b)) + dot(tf.math.imag(a), tf.math.imag(b))
    return tf.reduce_sum(tf.cast(tf.convert_to_tensor(a), tf.float64) * tf.cast(b, tf.float64))


def by_result(columns: Sequence[Sequence[Any]], dtype: Any) -> list[Any]:
    return [tf.cast(tf.stack(row), dtype) for row in zip(*columns, strict=True)]


def weighted(changes: Sequence[Any], results: Sequence[Any]) -> list[Any]:
    pairs = enumerate(zip(changes, results, strict=True))
    return [dot(d, weights(y, k)) if inexact(y) else dot(None, y) for k, (d, y) in pairs]


def differences(model: Model, watched: Watched, ahead: float = 1, behind: float = 1) -> Model:
    def call(*given):
        inputs, results = widest(model, given)
        h, columns = step(inputs + results), []
        for i in places(inputs, watched):
            v = direction(inputs[i], i)
            after, before = (
                tf.nest.flatten(model(*inputs[:i], inputs[i] + t * h * v, *inputs[i + 1 :]))
                for t in (ahead, -behind)
            )
            changes = [a - b if inexact(a) else None for a, b in zip(after, before, strict=True)]
            columns.append([d / ((ahead + behind) * h) for d in weighted(changes, results)])
        return by_result(columns, precision(inputs + results))

    return call


def reverse_mode(model: Model, watched: Watched) -> Model:
    def call(*given):
        inputs, _ = widest(model, given)
        sources = {i: tf.identity(inputs[i]) for i in places(inputs, watched)}
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(sources)
            results = tf.nest.flatten(model(*(sources.get(i, x) for i, x in enumerate(inputs))))
        gradients = [
            tape.gradient(y, sources, weights(y, k)) if inexact(y) else dict.fromkeys(sources)
            for k, y in enumerate(results)
        ]
        columns = [[dot(g[i], direction(inputs[i], i)) for g in gradients] for i in sources]
        return by_result(columns, precision(inputs + results))

    return call


def forward_mode(model: Model, watched: Watched) -> Model:
    def call(*given):
        inputs, results = widest(model, given)
        columns = []
        for i in places(inputs, watched):
            x = tf.identity(inputs[i])
            with tf.autodiff.ForwardAccumulator(x, direction(x, i)) as accumulator:
                results = tf.nest.flatten(model(*inputs[:i], x, *inputs[i + 1 :]))
            columns.append(weighted([accumulator.jvp(y) for y in results], results))
        return by_result(columns, precision(inputs + results))

    return call


def gradient_of(model: Model, watched: Watched) -> Model:
    """A model whose results are the gradients of this one's weighted results."""

    def call(*inputs):
        sources = [inputs[i] for i in places(inputs, watched)]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            results = tf.nest.flatten(model(*inputs))
        results = [y for y in results if inexact(y)]
        seeds = [weights(y, 1000 + k) for k, y in enumerate(results)]
        found = tape.gradient(results, sources, seeds) if results else [None] * len(sources)
        pairs = zip(sources, found, strict=True)
        return [tf.zeros_like(x) if g is None else tf.convert_to_tensor(g) for x, g in pairs]

    return call
