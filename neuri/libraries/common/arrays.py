"""Turns a model's arrays into a graph's recipes, and compares the results of the two."""

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np

from neuri.errors import UserError
from neuri.graph.program import Call

_LITERAL_ELEMENTS = 64  # A longer literal is unreadable, so it goes into a file.
_HASH_DIGITS = 16
# An imported graph makes the very same calls, so only fusion and alignment change their rounding.
_TOLERANCE = 1e-4


class Inexpressible(UserError):
    """The model does something that no graph can. The message is a phrase that names it."""


def recipe_of(array: Any, folder: Path | None) -> Call:
    """A `full` or `literal` recipe, or for many values a `.npy` file in `folder`, if given."""
    if not array.size:
        return Call("full", (0,))
    if array.dtype.name.startswith(("bfloat", "float8")):  # An `.npy` file cannot name these.
        array = array.astype(np.float32)
    flat = np.ascontiguousarray(array.reshape(-1))
    bits = flat.view(f"V{flat.itemsize}")  # As bytes, -0.0 differs from 0.0 and NaN equals NaN.
    if (bits == bits[0]).all():
        return Call("full", (number_of(flat[0]),))
    # A literal holds only signed 64-bit integers.
    listable = flat.dtype != np.uint64 or flat.max() < 2**63
    if folder is None or (flat.size <= _LITERAL_ELEMENTS and listable):
        return Call("literal", tuple(map(number_of, flat)))
    buffer = io.BytesIO()
    np.save(buffer, array)
    name = f"{hashlib.sha256(buffer.getbuffer()).hexdigest()[:_HASH_DIGITS]}.npy"
    (folder / name).write_bytes(buffer.getbuffer())
    return Call("file", (name,))


def number_of(element: Any) -> Any:
    """A float32 that was written 0.1 stays 0.1, and does not become 0.10000000149011612."""
    if element.dtype == np.float32 and np.float32(float(str(element))) == element:
        return float(str(element))
    return element.item()


def widened(array: Any) -> Any:
    """A copy in 64 bits."""
    name = array.dtype.name
    wide = "complex128" if "complex" in name else "float64" if "float" in name else "int64"
    return np.array(array, wide)


def same_values(ours: Any, theirs: Any) -> bool:
    """Whether an imported graph's result is the model's."""
    if ours.shape != theirs.shape:
        return False
    ours, theirs = widened(ours), widened(theirs)
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    return bool(np.allclose(ours, theirs, rtol=0, atol=_TOLERANCE * scale, equal_nan=True))
