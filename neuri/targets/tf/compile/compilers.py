"""Puts a function through Grappler, XLA or the TFLite converter."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
from tensorflow.lite.python import lite
from tensorflow.python.framework import kernels

from neuri.targets.testbed import Mode
from neuri.targets.tf.calls import absent
from neuri.targets.tf.compile import helpers
from neuri.targets.tf.compile.failures import Part, blaming
from neuri.targets.tf.compile.observe import Function

# LLVM's optimiser and its split into parts take half of a compile, and are not what is tested.
_XLA_FLAGS = {
    "xla_backend_optimization_level": ("3", "0"),
    "xla_llvm_disable_expensive_passes": ("false", "true"),
    "xla_cpu_parallel_codegen_split_count": ("32", "1"),
}
_RUNNERS = {
    "function": Part.GRAPH,
    "grappler": Part.GRAPH,
    "xla": Part.XLA,
    "tflite": Part.INTERPRETING,
    "xnnpack": Part.INTERPRETING,
}
_USERS_FLAGS = os.environ.get("XLA_FLAGS", "")


@contextmanager
def settings(mode: Mode, quick: bool) -> Iterator[None]:
    """To hold around a run. XLA reads its flags again for each compile once told to reset them."""
    flags = (f"--{name}={values[quick]}" for name, values in _XLA_FLAGS.items())
    os.environ["XLA_FLAGS"] = " ".join(["--xla_flags_reset=true", *flags, _USERS_FLAGS])
    if mode.stage != "function":
        yield
        return
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


def compiled(function: Function, mode: Mode, flat: bool, quick: bool) -> Function:
    """It compiles once for each signature."""
    built: dict[Any, Function] = {}
    is_lite = _RUNNERS[mode.stage] is Part.INTERPRETING
    if clustered := mode == Mode("xla", "clustered"):
        function = tf.xla.experimental.jit_scope()(function)
    whole = mode.stage == "xla" and not clustered
    # AutoGraph rewrites only Python's own loops and branches.
    traced = tf.function(function, autograph=not flat, jit_compile=whole or None)

    def call(*inputs: Any) -> Sequence[Any]:
        loose = helpers.any_batch if is_lite else helpers.any_extents
        specs = loose(inputs) if mode.variant == "dynamic" else inputs
        key = tuple(tuple(each.shape) for each in specs)
        if key not in built:
            with blaming(Part.TRACING):
                concrete = traced.get_concrete_function(*specs)
            built[key] = _lite(concrete, mode, flat and quick) if is_lite else concrete
        with blaming(_RUNNERS[mode.stage]):
            results = built[key](*inputs)
            if clustered:
                _require_xla_kernels(built[key])
        return results

    return call


def _require_xla_kernels(concrete: Any) -> None:
    """Clustering leaves such an op to the executor without a word, and that is no test of XLA."""
    for name in sorted({op.type for op in concrete.graph.get_operations()} - {"Placeholder"}):
        registered = kernels.get_registered_kernels_for_op(name).kernel
        if not any(kernel.device_type == "XLA_CPU_JIT" for kernel in registered):
            absent(f"XLA kernel for {name}")


def _lite(concrete: Any, mode: Mode, shortcuts: bool) -> Function:
    with blaming(Part.CONVERTING):
        make: Callable[..., Any] = tf.lite.TFLiteConverter.from_concrete_functions
        content = (_FlatConverter if shortcuts else make)([concrete]).convert()
    with blaming(Part.INTERPRETING):
        xnnpack = mode.stage == "xnnpack" and mode.variant != "builtin"
        interpreter = helpers.load_tflite(content, xnnpack)
    return lambda *inputs: helpers.run_tflite(interpreter, inputs)


class _FlatConverter(lite.TFLiteFrozenGraphConverterV2):
    """Leaves out the Python around the native converter, which takes twice as long as that."""

    def convert(self) -> Any:
        [concrete] = self._funcs
        graph = concrete.graph.as_graph_def(add_shapes=True)
        base: Any = lite.TFLiteConverterBaseV2
        return base.convert(self, graph, concrete.inputs, concrete.outputs)

    def _optimize_tflite_model(self, model: bytes, *_: Any, **__: Any) -> bytes:
        return model  # Without quantisation, it only merges equal buffers.

    def _save_conversion_params_metric(self, *_: Any, **__: Any) -> None:
        pass
