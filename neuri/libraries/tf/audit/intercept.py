"""Passes every op that runs eagerly, those of gradients too, to a function of ours.

TensorFlow's own op callbacks cannot replace an eager result. But each generated wrapper falls back
from its C++ fast path to `execute.execute`, and records on the tape whatever that returns.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, core, execute
from tensorflow.python.framework import op_def_registry, ops

from neuri.libraries.tf.adapter.calls import invoke
from neuri.stages.observation import Array

_execute = execute.execute
_numpy = ops._EagerTensorBase._numpy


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
        call = self.full_name.encode(), self.output_count, operands, attributes, context.context()
        return invoke(_execute, call, {}) or []  # An error that passes `invoke` is the library's.

    def retyped(self, convert: Callable[[Any], Any]) -> dict[str, Any]:
        """The attributes that each name a dtype, converted, as changes for `run`."""
        return {
            each.name: convert(tf.as_dtype(self[each.name])).as_datatype_enum
            for each in op_def_registry.get(self.full_name).attr
            if each.type == "type" and self[each.name] is not None
        }

    @cached_property
    def data_attributes(self) -> set[str]:
        """The attributes that state the dtype of its data."""
        return {"T", "Ta", "Tb", "Tout", "Tparams"} & self.attributes.keys()

    @cached_property
    def data_places(self) -> set[int]:
        """The places of the inputs that are data, and not indices, axes or the like."""
        if self.name == "IdentityN":
            return set(range(len(self.inputs)))
        types = [
            each.type_attr
            for each in op_def_registry.get(self.full_name).input_arg
            for _ in range(self[each.number_attr] if each.number_attr else 1)
        ]
        return {place for place, name in enumerate(types) if name in self.data_attributes}

    @cached_property
    def operands(self) -> dict[str, list[Any]]:
        """The inputs by the name of their argument, which may take several."""
        inputs, found = iter(self.inputs), {}
        for each in op_def_registry.get(self.full_name).input_arg:
            count = self[each.number_attr] if each.number_attr else 1
            count = len(self[each.type_list_attr]) if each.type_list_attr else count
            found[each.name] = list(islice(inputs, count))
        return found

    @property
    def ignores_bad_indices(self) -> bool:
        return self["bad_indices_policy"] in ("IGNORE", b"IGNORE")


@contextmanager
def intercepting(handler: Callable[[Op], list[Any]]) -> Iterator[None]:
    """If the handler has a `read_by_python`, that is given each tensor that the model reads."""
    handling = False

    def decline(*_: Any) -> NoReturn:
        raise core._FallbackException

    def handle(
        op_name: Any, num_outputs: int, inputs: Any, attrs: Any, ctx: Any, name: Any = None
    ) -> Any:
        if not isinstance(op_name, bytes):  # A function, and no op.
            return _execute(op_name, num_outputs, inputs, attrs, ctx, name)
        attributes = dict(zip(attrs[::2], attrs[1::2], strict=True)) if attrs else {}
        nonlocal handling
        handling = True
        try:
            with np.errstate(all="ignore"):
                return handler(Op(op_name.decode(), list(inputs), attributes, num_outputs))
        except (tf.errors.OpError, MemoryError):
            raise
        except Exception as error:  # From inside NumPy, say, it would pass for the library's.
            raise RuntimeError(f"while intercepting {op_name.decode()}: {error!r}") from error
        finally:
            handling = False

    def read(tensor: Any) -> Any:
        if not handling and hasattr(handler, "read_by_python"):
            handler.read_by_python(tensor)
        return _numpy(tensor)

    fast, eagerly = pywrap_tfe.TFE_Py_FastPathExecute, tf.config.functions_run_eagerly()
    pywrap_tfe.TFE_Py_FastPathExecute, execute.execute = decline, handle
    ops._EagerTensorBase._numpy = read
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        pywrap_tfe.TFE_Py_FastPathExecute, execute.execute = fast, _execute
        ops._EagerTensorBase._numpy = _numpy
        tf.config.run_functions_eagerly(eagerly)


def is_inexact(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


def is_numeric(tensor: Any) -> bool:
    return is_inexact(tensor) or tensor.dtype.is_integer or tensor.dtype.is_bool


def array_of(tensor: Any) -> Array:
    """In a dtype of NumPy's own. Strings become their hashes."""
    data = np.asarray(tensor.numpy() if tf.is_tensor(tensor) else tensor)
    if data.dtype.kind in "OSU":
        return np.vectorize(hash, [np.int64])(data.astype(object))  # type: ignore[no-any-return]
    if data.dtype.names:  # A quantised integer.
        return data[data.dtype.names[0]]
    return data if data.dtype.isbuiltin == 1 else data.astype(np.float32)


def doubles(tensor: Any) -> Array:
    return np.asarray(tensor.numpy()).astype(np.complex128 if tensor.dtype.is_complex else float)


def tensor_like(values: Array, dtype: Any) -> Any:
    """Makes a tensor without running an op, so a handler may call this."""
    return tf.constant(np.asarray(values).astype(dtype.as_numpy_dtype))
