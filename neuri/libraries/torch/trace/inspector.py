"""Looks at what a call of PyTorch does to memory, gradients and the random generator."""

import ctypes
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import torch

from neuri.libraries.common.tracing import OPAQUE, Inspector, Trait
from neuri.libraries.torch.adapter import helpers
from neuri.libraries.torch.adapter.tensors import array_of
from neuri.libraries.torch.trace.capture import Recorder, public_names
from neuri.libraries.torch.trace.suites import find_suites


class TorchInspector(Inspector):
    suites = staticmethod(find_suites)
    tracing = staticmethod(Recorder)
    array = staticmethod(array_of)

    def __init__(self) -> None:
        public_names()  # Once here, rather than in every worker.

    def tracked(self, tensor: Any) -> Any:
        return tensor.requires_grad_().clone()

    def watch(
        self, call: Callable[[], list[Any]], inputs: Sequence[Any]
    ) -> tuple[list[Any], set[Trait]]:
        # The version counter misses running statistics, and the bytes miss a write of equal values.
        before = [(tensor._version, _bytes(tensor)) for tensor in inputs]
        contiguous = all(tensor.is_contiguous() for tensor in inputs)
        generator = _bytes(torch.default_generator.get_state())
        outputs = call()
        traits: set[Trait] = set()
        if generator != _bytes(torch.default_generator.get_state()):
            traits.add(("random", None))
        dense = [output for output in outputs if _is_dense(output)]
        if len(dense) < len(outputs):
            traits.add(OPAQUE)
        for index, tensor in enumerate(inputs):
            if before[index] != (tensor._version, _bytes(tensor)):
                traits.add(("writes", index))
            if any(torch._C._is_alias_of(output, tensor) for output in dense):
                traits.add(("view", index))
        for output in dense:
            if not output.is_contiguous():
                if contiguous:
                    traits.add(("strided", None))
                if _may_overlap(output):
                    traits.add(("overlapping", None))
        return outputs, traits

    def leaves_values_unset(self, call: Callable[[], list[Any]]) -> bool:
        """In its deterministic mode, PyTorch fills new memory with NaN or the greatest integer."""
        torch._C._set_deterministic_algorithms(True, warn_only=True)
        try:
            filled = _count_fill(call)
        finally:
            torch._C._set_deterministic_algorithms(False)
        # Memory that is handed out again may still hold the fill, so it is zeroed first.
        return filled > 0 and any(_count_fill(call, spoil=True) < filled for _ in range(3))

    def finite(self, tensors: Sequence[Any]) -> bool:
        floating = (t for t in tensors if _is_dense(t) and t.dtype in _WIDE_FLOATS)
        return all(bool(tensor.isfinite().all()) for tensor in floating)

    def differentiate(self, outputs: Sequence[Any]) -> bool:
        helpers.backward([output.to_dense() for output in outputs if output.requires_grad])
        return any(output.requires_grad for output in outputs)


_WIDE_FLOATS = (torch.float32, torch.float64, torch.complex64, torch.complex128)


def _is_dense(tensor: Any) -> bool:
    return tensor.layout is torch.strided and not tensor.is_quantized and not tensor.is_nested


def _bytes(tensor: Any) -> bytes:
    storage = tensor.untyped_storage()
    return ctypes.string_at(storage.data_ptr(), storage.nbytes())


def _may_overlap(tensor: Any) -> bool:
    span = 1
    for stride, extent in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if extent > 1 and stride < span:
            return True
        span += stride * (extent - 1)
    return False


def _count_fill(call: Callable[[], list[Any]], spoil: bool = False) -> int:
    """How many elements of the outputs equal the fill. The random values are always the same."""
    count = 0
    # The deterministic mode lacks some kernels, and a few dtypes cannot be compared.
    with suppress(RuntimeError):
        torch.default_generator.manual_seed(0)
        for output in filter(_is_dense, call()):
            if output.is_floating_point() or output.is_complex():
                count += int(output.isnan().sum())
            elif output.dtype is torch.bool:
                count += int(output.sum())
            else:
                count += int((output == torch.iinfo(output.dtype).max).sum())
            if count or spoil:
                output.untyped_storage().fill_(0)
    return count
