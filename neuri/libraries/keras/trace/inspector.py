"""Keras, imported for inference."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import keras
import numpy as np

from neuri.libraries.common.arrays import widened
from neuri.libraries.common.capture import examples_in, run_examples
from neuri.libraries.common.recipes import SEED
from neuri.libraries.common.tracing import Inspector, Suite, Trace
from neuri.libraries.keras.adapter import network
from neuri.libraries.keras.adapter.signatures import constructors
from neuri.libraries.keras.trace.capture import tracing


@cache
def _suites() -> dict[str, Suite]:
    documented = {api: examples_in(network.resolve(api).__doc__) for api in sorted(constructors())}
    return {api: (api, partial(_calls, api, each)) for api, each in documented.items() if each}


def _calls(api: str, examples: list[str]) -> Iterator[Trace]:
    traces: list[Trace] = []
    scope = {"keras": keras, "np": np, "layers": keras.layers, **vars(keras.layers)}
    network.reseed(SEED)
    with tracing(traces.append):
        run_examples(examples, scope)
    return (trace for trace in traces if trace.node.api == api)


class KerasInspector(Inspector):
    """Keras treats tensors as values, so no call returns a view or writes to an input."""

    suites = staticmethod(_suites)
    tracing = staticmethod(tracing)

    def array(self, tensor: Any) -> Any:
        return widened(network.array(tensor))

    def tracked(self, tensor: Any) -> Any:
        return tensor.requires_grad_() if keras.backend.backend() == "torch" else tensor

    def differentiate(self, outputs: Sequence[Any]) -> bool:
        """Only PyTorch can differentiate a call after it is made. The others are taken on trust."""
        if keras.backend.backend() != "torch":
            return any(keras.backend.is_float_dtype(output.dtype) for output in outputs)
        tracked = [output.sum() for output in outputs if output.requires_grad]
        if tracked:
            network.invoke(sum(tracked[1:], tracked[0]).backward)
        return bool(tracked)
