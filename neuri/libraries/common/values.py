"""The recipes, in numpy. Backends call them and scripts carry them, so the two cannot drift apart.

Their text is copied without annotations, so they may use only `np` and each other. A dtype is a
name: numpy knows `bfloat16` and the 8-bit floats once TensorFlow or Keras is imported. Random
values are drawn in 64 bits and then narrowed, which gives nearly the same array in every dtype.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

Shape = Sequence[int]


def normal(shape: Shape, dtype: str, seed: int) -> Any:
    random = np.random.default_rng(seed)
    if "float" in dtype or "complex" in dtype:
        values = random.standard_normal(shape)
        values = values + 1j * random.standard_normal(shape) if "complex" in dtype else values
        return np.asarray(values).astype(dtype)
    low, high = (0, 2) if dtype == "bool" else (0 if "uint" in dtype else -8, 9)
    return random.integers(low, high, shape).astype(dtype)


def uniform(shape: Shape, dtype: str, low: float, high: float, seed: int) -> Any:
    share = np.random.default_rng(seed).random((2, *shape))
    real, imaginary = (1 - share) * low + share * high
    return np.asarray(real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def integers(shape: Shape, dtype: str, low: int, high: int, seed: int) -> Any:
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def distinct(shape: Shape, dtype: str, low: int, high: int, seed: int) -> Any:
    """Each row shuffles some evenly spaced numbers, and repeats them only if it runs out."""
    random = np.random.default_rng(seed)
    *rows, length = shape or (1,)
    count = min(high - low, 4 * max(length, 1))
    step = (high - low) // count
    order = random.random((*rows, count)).argsort()
    first = random.integers(low, high - (count - 1) * step, (*rows, 1))
    return (first + step * order[..., np.arange(length) % count]).reshape(shape).astype(dtype)


def coordinates(shape: Shape, dtype: str, low: int, high: int, seed: int) -> Any:
    """Rows in ascending order, which repeat only if they run out."""
    if 0 in shape:
        return np.zeros(shape, dtype)
    random = np.random.default_rng(seed)
    count, *rest = shape or (1,)
    rows = np.unique(random.integers(low, high, (4 * count + 64, *rest)), axis=0)
    picked = random.permutation(max(count, len(rows)))[:count] % len(rows)
    return rows[np.sort(picked)].reshape(shape).astype(dtype)


def ascending(shape: Shape, dtype: str, seed: int) -> Any:
    values = normal(shape, dtype, seed).astype("complex128" if "complex" in dtype else "float64")
    return (np.sort(values) if shape else values).astype(dtype)


def probabilities(shape: Shape, dtype: str, seed: int) -> Any:
    weights = uniform(shape, "float64", 0.1, 1.0, seed)
    values = weights / weights.sum(-1 if shape else None, keepdims=True)
    values = values if "float" in dtype or "complex" in dtype else np.ceil(values)
    return np.asarray(values).astype(dtype)


def positive_definite(shape: Shape, dtype: str, seed: int) -> Any:
    """Hermitian, with a dominant diagonal."""
    if len(shape) < 2 or shape[-1] != shape[-2]:
        return normal(shape, dtype, seed)
    noise = uniform(shape, "complex128" if "complex" in dtype else "float64", -1, 1, seed)
    values = (noise + noise.conj().swapaxes(-1, -2)) / (4 * shape[-1] + 1) + np.eye(shape[-1])
    return (values if "float" in dtype or "complex" in dtype else values.round()).astype(dtype)


def special(shape: Shape, dtype: str, seed: int) -> Any:
    if "float" in dtype or "complex" in dtype:
        from ml_dtypes import finfo

        sizes = [0.0, 1.0, float(finfo(dtype).tiny), float(finfo(dtype).max), np.inf]
        pool = np.array([np.nan, *sizes, *(-size for size in sizes)])
    else:  # An unsigned dtype reads -1 as its greatest value.
        least = np.iinfo(dtype).min if dtype.startswith("int") else 0
        pool = np.array([0, 1, -1, least, -(least + 1)])
    pairs = pool[integers((*shape, 2), "int64", 0, len(pool), seed)]
    return (pairs.view("complex128") if "complex" in dtype else pairs)[..., 0].astype(dtype)


def cycled(shape: Shape, dtype: str, values: Sequence[complex]) -> Any:
    return np.resize(np.array(values, dtype), shape)


def cotangent(shape: Shape, dtype: str) -> Any:
    """Uneven, so that a misplaced gradient shows, and exact in every dtype."""
    values = (np.arange(np.prod(shape, dtype=int)) * 3 % 7 + 1) / 4
    return (values * (1 - 0.5j) if "complex" in dtype else values).reshape(shape).astype(dtype)
