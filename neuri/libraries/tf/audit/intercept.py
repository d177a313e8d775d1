"""Passes every op that runs eagerly, those of gradients too, to a function of ours.

TensorFlow's own op callbacks cannot replace an eager result. But each generated wrapper falls back
from its C++ fast path to `execute.execute`, and records on the tape whatever that returns.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, core, execute
from tensorflow.python.framework import op_def_registry

from neuri.stages.observation import Array

_execute = execute.execute


@dataclass(frozen=True)
class Op:
    full_name: str
    inputs: list[Any]
    attributes: dict[str, Any]
    output_count: int

    @cached_property
    def name(self) -> str:
        """Without its version: `Gather` for `GatherV2`."""
        return re.sub(r"[vV]\d$", "", self.full_name)

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes.get(attribute)

    def run(self, inputs: Sequence[Any] | None = None, **changes: Any) -> list[Any]:
        attributes = tuple(each for pair in (self.attributes | changes).items() for each in pair)
        operands = self.inputs if inputs is None else list(inputs)
        name = self.full_name.encode()
        return _execute(name, self.output_count, operands, attributes, context.context()) or []

    def retyped(self, convert: Callable[[Any], Any]) -> dict[str, Any]:
        """The attributes that each name a dtype, converted, as changes for `run`."""
        return {
            each.name: convert(tf.as_dtype(self[each.name])).as_datatype_enum
            for each in op_def_registry.get(self.full_name).attr
            if each.type == "type" and self[each.name] is not None
        }

    def operands_of_its_type(self) -> tuple[set[int], set[str]]:
        """The places of the inputs that are data, and the attributes that state their dtype."""
        attributes = {"T", "Ta", "Tb", "Tout"} & self.attributes.keys()
        types = [
            each.type_attr
            for each in op_def_registry.get(self.full_name).input_arg
            for _ in range(self[each.number_attr] if each.number_attr else 1)
        ]
        return {place for place, name in enumerate(types) if name in attributes}, attributes


@contextmanager
def intercepting(handler: Callable[[Op], list[Any]]) -> Iterator[None]:
    def decline(*_: Any) -> NoReturn:
        raise core._FallbackException

    def handle(
        op_name: Any, num_outputs: int, inputs: Any, attrs: Any, ctx: Any, name: Any = None
    ) -> Any:
        if not isinstance(op_name, bytes):  # A function, and no op.
            return _execute(op_name, num_outputs, inputs, attrs, ctx, name)
        attributes = dict(zip(attrs[::2], attrs[1::2], strict=True)) if attrs else {}
        with np.errstate(all="ignore"):
            return handler(Op(op_name.decode(), list(inputs), attributes, num_outputs))

    fast, eagerly = pywrap_tfe.TFE_Py_FastPathExecute, tf.config.functions_run_eagerly()
    pywrap_tfe.TFE_Py_FastPathExecute, execute.execute = decline, handle
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        pywrap_tfe.TFE_Py_FastPathExecute, execute.execute = fast, _execute
        tf.config.run_functions_eagerly(eagerly)


def is_inexact(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


def is_numeric(tensor: Any) -> bool:
    return is_inexact(tensor) or tensor.dtype.is_integer or tensor.dtype.is_bool


def doubles(tensor: Any) -> Array:
    return np.asarray(tensor.numpy()).astype(np.complex128 if tensor.dtype.is_complex else float)


def tensor_like(values: Array, dtype: Any) -> Any:
    """Makes a tensor without running an op, so a handler may call this."""
    return tf.constant(np.asarray(values).astype(dtype.as_numpy_dtype))
