"""Looks at what an op of TensorFlow does to memory and gradients."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from neuri.libraries.common.tracing import Inspector, Trait
from neuri.libraries.tf.adapter.calls import array_of
from neuri.libraries.tf.adapter.helpers import cotangent_for
from neuri.libraries.tf.trace.capture import tracing, wide_array
from neuri.libraries.tf.trace.suites import find_suites

_M_PERTURB = -6  # glibc's option to fill new and freed memory with a byte.


class TensorFlowInspector(Inspector):
    suites = staticmethod(find_suites)
    tracing = staticmethod(tracing)
    array = staticmethod(wide_array)

    def __init__(self) -> None:
        self._tape: Any = None
        self._tracked: list[Any] = []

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
        """No op should write to its input, but rules must mark any that does."""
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


def _contents(tensors: Sequence[Any]) -> list[bytes]:
    return [array_of(each).tobytes() for each in tensors]
