"""Keras, imported for inference."""

import doctest
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from neuri.libraries.common.recipes import SEED
from neuri.libraries.common.tracing import Trace, Trait, run_script
from neuri.libraries.keras.adapter import allowed, network
from neuri.libraries.keras.adapter.signatures import constructors
from neuri.libraries.keras.trace.capture import recording, widened


def _examples(api: str) -> list[str]:
    """The statements in the examples of a layer's documentation."""
    text = network.resolve(api).__doc__ if api in constructors() else None
    try:
        return [each.source for each in doctest.DocTestParser().get_examples(text or "")]
    except ValueError:  # The examples are indented inconsistently.
        return []


class KerasInspector:
    def suites(self) -> dict[str, str]:
        return {api: api for api in sorted(allowed.apis()) if _examples(api)}

    def trace_suite(self, suite: str) -> Iterator[Trace]:
        traces: list[Trace] = []
        scope = {"keras": keras, "np": np, "layers": keras.layers, **vars(keras.layers)}
        network.reseed(SEED)
        with recording(traces.append):
            for example in _examples(suite):
                with suppress(Exception):  # They are for readers, and some use undefined names.
                    exec(example, scope)
        return (trace for trace in traces if trace.node.api == suite)

    def trace_script(self, path: Path, keep: Callable[[Trace], None]) -> None:
        with recording(keep):
            run_script(path)

    def array(self, tensor: Any) -> NDArray[Any]:
        return widened(tensor)

    def tracked(self, tensor: Any) -> Any:
        return tensor.requires_grad_() if keras.backend.backend() == "torch" else tensor

    def watch(
        self, call: Callable[[], list[Any]], inputs: Sequence[Any]
    ) -> tuple[list[Any], set[Trait]]:
        return call(), set()  # Keras treats tensors as values: none is a view, or written to.

    def leaves_values_unset(self, call: Callable[[], list[Any]]) -> bool:
        return False

    def finite(self, tensors: Sequence[Any]) -> bool:
        return all(np.isfinite(self.array(tensor)).all() for tensor in tensors)

    def differentiate(self, outputs: Sequence[Any]) -> bool:
        """Only PyTorch can differentiate a call after it is made. The others are taken on trust."""
        if keras.backend.backend() != "torch":
            return any(keras.backend.is_float_dtype(output.dtype) for output in outputs)
        tracked = [output.sum() for output in outputs if output.requires_grad]
        if tracked:
            network.invoke(sum(tracked[1:], tracked[0]).backward)
        return bool(tracked)
