"""Compiles a voter's step of a model as Keras's trainers do. Importing this imports no Keras."""

from collections.abc import Callable, Sequence
from typing import Any

Function = Callable[[Sequence[Any]], Any]

# By voter, what `compiled` does as a script spells it: an import, and an expression.
SCRIPTS = {
    "tf.function": ("import tensorflow as tf", "tf.function(step, autograph=False)"),
    "tf.xla": ("import tensorflow as tf", "tf.function(step, autograph=False, jit_compile=True)"),
    "torch.compile": ("import torch", "torch.compile(step)"),
}
# These make JAX's compile, which is most of the cost of a vote, about seven times as fast.
_QUICK_XLA = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": 1,
}


def compiled(
    function: Function, variables: Sequence[Any], voter: str | None, quick: bool
) -> Function:
    import keras

    from neuri.libraries.keras.executor.standalone import jitted

    if keras.backend.backend() == "tensorflow":
        from neuri.libraries.tf.executor.shortcuts import set_xla_flags

        set_xla_flags(quick)  # Keras gives some convolutions to XLA even in eager mode.
    if voter == "jax":
        # Without `jit`, each operator would be compiled alone, and that costs more.
        function = jitted(function, variables, **(_QUICK_XLA if quick else {}))
    elif voter in ("tf.function", "tf.xla"):
        import tensorflow as tf

        function = tf.function(function, jit_compile=voter == "tf.xla", autograph=False)
    elif voter == "torch.compile":
        function = _torch_compiled(function, quick)
    return function


def _torch_compiled(function: Function, quick: bool) -> Function:
    import torch

    from neuri.libraries.keras.adapter.network import absent
    from neuri.libraries.torch.executor import failures, toolchain
    from neuri.libraries.torch.inductor import compat

    torch.compiler.reset()  # It stops compiling a function that it has seen a few times.
    function = torch.compile(function, backend="aot_eager" if quick else "inductor")
    before = compat.graphs_compiled()

    def call(inputs: Sequence[Any]) -> Any:
        try:
            results = function(inputs)
        except Exception as error:
            if failures.failure(error).building:
                toolchain.prove()
            raise
        if compat.graphs_compiled() == before:
            absent("compiled graph, as torch.compile fell back to eager mode")
        return results

    return call
