"""Puts a function through Grappler, XLA or the TFLite converter."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels

from neuri.libraries.tf.adapter.calls import absent
from neuri.libraries.tf.executor import failures, helpers, shortcuts
from neuri.libraries.tf.executor.failures import blaming
from neuri.libraries.tf.executor.loading import LoadedCase
from neuri.libraries.tf.executor.observe import Function
from neuri.stages.target import Pipeline

_RUNNERS = {
    "function": failures.GRAPH,
    "grappler": failures.GRAPH,
    "xla": failures.XLA,
    "tflite": failures.INTERPRETING,
    "xnnpack": failures.INTERPRETING,
}


@contextmanager
def settings(pipeline: Pipeline, quick: bool) -> Iterator[None]:
    """To hold around a run."""
    shortcuts.set_xla_flags(quick)
    if pipeline.stage != "function":
        yield
        return
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


def compiled(function: Function, pipeline: Pipeline, case: LoadedCase, quick: bool) -> Function:
    """It compiles once for each signature."""
    flat = case.flat
    built: dict[Any, Function] = {}
    is_lite = _RUNNERS[pipeline.stage] is failures.INTERPRETING
    if clustered := pipeline == Pipeline("xla", "clustered"):
        function = tf.xla.experimental.jit_scope()(function)
    whole = pipeline.stage == "xla" and not clustered

    def trace(specs: Sequence[Any]) -> Any:
        if flat and quick:
            return shortcuts.FlatFunction(function, specs, whole)
        # AutoGraph rewrites only Python's own loops and branches.
        traced = tf.function(function, autograph=not case.of_graph, jit_compile=whole or None)
        return traced.get_concrete_function(*specs)

    def call(*inputs: Any) -> Sequence[Any]:
        loose = helpers.any_batch if is_lite else helpers.any_extents
        specs = loose(inputs) if pipeline.variant == "dynamic" else inputs
        key = tuple(tuple(each.shape) for each in specs)
        if key not in built:
            with blaming(failures.TRACING):
                concrete = trace(specs)
            built[key] = _lite(concrete, pipeline, flat and quick) if is_lite else concrete
        with blaming(_RUNNERS[pipeline.stage]):
            results = built[key](*inputs)
            if clustered:
                _require_xla_kernels(built[key])
        return results

    return call


def _require_xla_kernels(concrete: Any) -> None:
    """Clustering leaves such an op to the executor without a word, and that is no test of XLA."""
    for name in sorted({op.type for op in concrete.graph.get_operations()} - {"Placeholder"}):
        if not _has_xla_kernel(name):
            absent(f"XLA kernel for {name}")


@cache
def _has_xla_kernel(op: str) -> bool:
    registered = kernels.get_registered_kernels_for_op(op).kernel
    return any(kernel.device_type == "XLA_CPU_JIT" for kernel in registered)


def _lite(concrete: Any, pipeline: Pipeline, quick: bool) -> Function:
    with blaming(failures.CONVERTING):
        make: Callable[..., Any] = tf.lite.TFLiteConverter.from_concrete_functions
        content = (shortcuts.FlatConverter if quick else make)([concrete]).convert()
    with blaming(failures.INTERPRETING):
        xnnpack = pipeline.stage == "xnnpack" and pipeline.variant != "builtin"
        interpreter = helpers.load_tflite(content, xnnpack)
    return lambda *inputs: helpers.run_tflite(interpreter, inputs)
