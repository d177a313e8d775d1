"""Calls to learn from, since TensorFlow's wheel has no tests: docstrings, layers, definitions."""

import contextlib
import importlib
import io
import re
from collections.abc import Iterator
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np
import tensorflow as tf

from neuri.libraries.common import values
from neuri.libraries.common.capture import examples_in, run_examples
from neuri.libraries.common.tracing import Suite, Trace
from neuri.libraries.tf.adapter import allowed, helpers
from neuri.libraries.tf.trace.capture import tracing
from neuri.libraries.tf.trace.families import FAMILIES
from neuri.libraries.tf.trace.search import first_calls

# Only the examples of functions from these modules are run, since those compute on tensors alone.
_NAMESPACES = ("", "math", "nn", "linalg", "signal", "image", "sparse", "ragged")
_NUMERIC_MODULES = re.compile(
    r"tensorflow\.python\.ops\.(gen_)?(array|math|nn|linalg|signal|image|bitwise|sets|sparse|"
    r"ragged|clip|sort|manip|special_math|bincount|histogram)"
)
# An example that mentions any of these is not run.
_NOT_NUMERIC = re.compile(
    r"\.io\.|file|open\(|http|py_func|numpy_function|device|distribute|\.data\.|Session|"
    r"jit_compile|config|experimental_enable|tf\.print|import (?!numpy|math|tensorflow)"
)

_SEQUENCE, _IMAGE, _VOLUME = (2, 6, 3), (2, 6, 6, 3), (2, 4, 4, 4, 3)
# Each layer's arguments, and the shape of its input.
_LAYERS: list[tuple[str, dict[str, Any], tuple[int, ...]]] = [
    *(
        (name.format(axes), {**options, "padding": padding}, shape)
        for axes, shape in enumerate((_SEQUENCE, _IMAGE, _VOLUME), 1)
        for padding in ("same", "valid")
        for name, options in (
            ("Conv{}D", {"filters": 4, "kernel_size": 2, "dilation_rate": 2}),
            ("Conv{}DTranspose", {"filters": 4, "kernel_size": 3, "strides": 2}),
            ("MaxPooling{}D", {"pool_size": 2}),
            ("AveragePooling{}D", {"pool_size": 2}),
        )
    ),
    *(
        (name.format(axes), {}, shape)
        for axes, shape in enumerate((_SEQUENCE, _IMAGE, _VOLUME), 1)
        for name in ("UpSampling{}D", "ZeroPadding{}D", "GlobalMaxPooling{}D")
    ),
    *((name, {"units": 4}, _SEQUENCE) for name in ("Dense", "SimpleRNN", "GRU", "LSTM")),
    *((name, {}, _IMAGE) for name in ("BatchNormalization", "LayerNormalization", "PReLU")),
    *((name, {}, _IMAGE) for name in ("UnitNormalization", "Softmax", "Flatten")),
    ("GroupNormalization", {"groups": 3}, _IMAGE),
    ("SeparableConv2D", {"filters": 4, "kernel_size": 3}, _IMAGE),
    ("DepthwiseConv2D", {"kernel_size": 2, "dilation_rate": 2}, _IMAGE),
    ("Cropping2D", {"cropping": 1}, _IMAGE),
    ("Resizing", {"height": 4, "width": 9}, _IMAGE),
    ("EinsumDense", {"equation": "abc,cde->abde", "output_shape": (6, 2, 4)}, _SEQUENCE),
]


@cache
def find_suites() -> dict[str, Suite]:
    suites: dict[str, Suite] = {"Keras layers": ("keras", _keras_layers)}
    for namespace in _NAMESPACES:
        name = f"tf.{namespace}".rstrip(".")
        suites[f"examples of {name}"] = name, partial(_examples, namespace)
    for api in allowed.apis():
        if api not in FAMILIES:
            suites[f"definition of {api}"] = api, partial(first_calls, api)
    return suites


def _examples(namespace: str) -> Iterator[Trace]:
    """The calls that the examples in a namespace's docstrings make."""
    home = attrgetter(namespace)(tf) if namespace else tf
    for name in sorted(dir(home)):
        function = getattr(home, name, None)
        if not _NUMERIC_MODULES.match(getattr(function, "__module__", None) or ""):
            continue
        examples = examples_in(function.__doc__)
        if any(map(_NOT_NUMERIC.search, examples)):
            continue
        found: list[Trace] = []
        with tracing(found.append), contextlib.redirect_stdout(io.StringIO()):
            run_examples(examples, {"tf": tf, "np": np})
        yield from found


def _keras_layers() -> Iterator[Trace]:
    """The calls of common layers, forward and backward."""
    try:
        layers = importlib.import_module("keras").layers
    except ImportError:
        return
    for name, options, shape in _LAYERS:
        layer = getattr(layers, name)(**options)
        given = tf.constant(values.normal(shape, "float32", 0))
        layer(given)  # Makes its weights.
        found: list[Trace] = []
        with tracing(found.append):
            helpers.backward(layer, [given], [0])
        yield from found
