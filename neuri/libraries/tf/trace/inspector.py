"""Looks at what an op of TensorFlow does to memory and gradients."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from neuri.libraries.common.arrays import widened
from neuri.libraries.common.tracing import Trace, Trait, run_script
from neuri.libraries.tf.adapter.calls import array_of
from neuri.libraries.tf.adapter.helpers import cotangent_for
from neuri.libraries.tf.trace import suites
from neuri.libraries.tf.trace.capture import tracing

_M_PERTURB = -6  # glibc's option to fill new and freed memory with a byte.


class TensorFlowInspector:
    def __init__(self) -> None:
        self._tape: Any = None
        self._tracked: list[Any] = []

    def suites(self) -> dict[str, str]:
        return {name: api for name, (api, _) in suites.find_suites().items()}

    def trace_suite(self, suite: str) -> Iterator[Trace]:
        return suites.find_suites()[suite][1]()

    def trace_script(self, path: Path, keep: Callable[[Trace], None]) -> None:
        with tracing(keep):
            run_script(path)

    def array(self, tensor: Any) -> Any:
        return widened(array_of(tensor))

    def tracked(self, tensor: Any) -> Any:
        """A call that fails leaves its tape open, and the next tracked one goes on with it."""
        if self._tape is None:
            self._tape = tf.GradientTape().__enter__()
        self._tape.watch(tensor)
        self._tracked.append(tensor)
        return tensor

    def differentiate(self, outputs: Sequence[Any]) -> bool:
        tape, tracked = self._tape, self._tracked
        self._tape, self._tracked = None, []
        tape.__exit__(None, None, None)
        inexact = [each for each in outputs if each.dtype.is_floating or each.dtype.is_complex]
        seeds = [cotangent_for(each) for each in inexact]
        gradients = tape.gradient(inexact, tracked, seeds) if inexact else []
        return bool([tf.convert_to_tensor(each) for each in gradients if each is not None])

    def watch(
        self, call: Callable[[], list[Any]], inputs: Sequence[Any]
    ) -> tuple[list[Any], set[Trait]]:
        """An op that writes to an input is at fault, and yet a graph had better not rely on it."""
        before = _contents(inputs)
        outputs = call()
        pairs = enumerate(zip(before, _contents(inputs), strict=True))
        return outputs, {("writes", index) for index, (old, new) in pairs if old != new}

    def leaves_values_unset(self, call: Callable[[], list[Any]]) -> bool:
        fill = getattr(ctypes.CDLL(None), "mallopt", lambda option, byte: 0)
        results = []
        try:
            for byte in (0x11, 0x55):
                fill(_M_PERTURB, byte)
                results.append(_contents(call()))
        finally:
            fill(_M_PERTURB, 0)
        return results[0] != results[1]

    def finite(self, tensors: Sequence[Any]) -> bool:
        return all(np.isfinite(self.array(each)).all() for each in tensors)


def _contents(tensors: Sequence[Any]) -> list[bytes]:
    return [array_of(each).tobytes() for each in tensors]
