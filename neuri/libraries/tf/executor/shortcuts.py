"""Cheaper ways than a user's to trace, compile and convert a graph. They rest on internals."""

import ctypes
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import tensorflow as tf
from tensorflow.lite.python import lite
from tensorflow.python.eager import context
from tensorflow.python.eager.graph_only_ops import graph_placeholder
from tensorflow.python.eager.polymorphic_function import atomic_function
from tensorflow.python.framework import func_graph, ops

from neuri.libraries.common.overrides import Overrides
from neuri.libraries.tf.adapter import overrides

# XLA builds an MLIR pipeline for each fused kernel, which is half of a compile, and LLVM's
# optimiser is a quarter. Its older emitters need no MLIR. All before them stays as it is.
_QUICK_FLAGS = (
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true "
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_parallel_codegen_split_count=1"
)
_create_op_without_stack = partial(ops._create_c_op, extract_traceback=False)
_USERS_FLAGS = os.environ.get("XLA_FLAGS", "")
OVERRIDES: dict[str, Any] = {}  # Those of this process.


def override(given: Overrides) -> None:
    before = overrides.part(OVERRIDES, overrides.GRAPPLER)
    OVERRIDES.clear()
    OVERRIDES.update(given)
    if options := dict.fromkeys(before) | overrides.part(given, overrides.GRAPPLER):
        tf.config.optimizer.set_experimental_options(options)


@cache
def _flag_functions() -> tuple[Any, Any] | None:
    """`xla::ResetFlagValues()` and `xla::ParseDebugOptionFlagsFromEnv(bool)`, where exported."""
    try:
        library = ctypes.CDLL(str(Path(tf.__file__).with_name("libtensorflow_cc.so.2")))
        return library._ZN3xla15ResetFlagValuesEv, library._ZN3xla28ParseDebugOptionFlagsFromEnvEb
    except (OSError, AttributeError):
        return None


def set_xla_flags(quick: bool) -> None:
    """An overridden flag may well be one that the quick ones would leave without effect."""
    if flags := overrides.xla_flags(OVERRIDES):
        _set_flags(f"{_USERS_FLAGS} {flags}")
    else:
        _set_flags(f"{_QUICK_FLAGS} {_USERS_FLAGS}" if quick else _USERS_FLAGS)


@contextmanager
def without_xla_pass(name: str) -> Iterator[None]:
    before = os.environ.get("XLA_FLAGS", "")
    _set_flags(f"{before} --xla_disable_hlo_passes={name}")
    try:
        yield
    finally:
        _set_flags(before)


def _set_flags(flags: str) -> None:
    """XLA reads its flags once. Without a way to take them back, they stay the user's."""
    if flags != os.environ.get("XLA_FLAGS", "") and (functions := _flag_functions()):
        reset, parse = functions
        os.environ["XLA_FLAGS"] = flags
        parse(True)  # The first time, this also makes what is to be reset.
        reset()
        parse(True)


class FlatFunction:
    """A concrete function, for one that has no state, control flow or nested arguments."""

    def __init__(self, function: Callable[..., Any], specs: Sequence[Any], jit: bool) -> None:
        self.graph = graph = func_graph.FuncGraph("model")
        with graph.as_default(), mock.patch.object(ops, "_create_c_op", _create_op_without_stack):
            self.inputs = graph.inputs = [graph_placeholder(x.dtype, x.shape) for x in specs]
            results = function(*self.inputs)
            # An error about a result then names the op that made it.
            self.outputs = graph.outputs = [
                tf.raw_ops.Identity(input=each, name=f"{each.op.name}/result") for each in results
            ]
        self._attributes = {"_XlaMustCompile": True, "_noinline": True} if jit else {}
        self._atomic: Any = None

    def __call__(self, *inputs: Any) -> Any:
        if self._atomic is None:
            name = f"__inference_model_{ops.uid()}"
            self._atomic = atomic_function.from_func_graph(name, self.graph, self._attributes)
        # Not `call_flat`, which takes longer to decorate an error than XLA takes to raise it.
        return context.context().call_function(self._atomic.name, list(inputs), len(self.outputs))


class FlatConverter(lite.TFLiteFrozenGraphConverterV2):
    """Leaves out the Python around the native converter, which takes twice as long as that."""

    def convert(self) -> Any:
        [concrete] = self._funcs
        graph = concrete.graph.as_graph_def(add_shapes=True)
        return lite.TFLiteConverterBaseV2.convert(self, graph, concrete.inputs, concrete.outputs)

    def _get_base_converter_args(self) -> dict[str, Any]:
        return {**super()._get_base_converter_args(), "debug_info": None}  # No stacks in errors.

    def _optimize_tflite_model(self, model: bytes, *_: Any, **__: Any) -> bytes:
        return model  # Without quantisation, it only merges equal buffers.

    def _save_conversion_params_metric(self, *_: Any, **__: Any) -> None:
        pass
