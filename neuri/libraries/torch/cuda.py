"""PyTorch's side of testing on a GPU."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from neuri.gpu import Gpus
from neuri.graph.program import Source
from neuri.libraries.common import on_gpu, recipes
from neuri.libraries.common.library import Backend
from neuri.libraries.torch.adapter import placement
from neuri.libraries.torch.adapter.tensors import TensorCache
from neuri.libraries.torch.backend import TorchBackend

if TYPE_CHECKING:
    from neuri.libraries.torch.executor.loading import LoadedCase


class TorchSide:
    sample = """neuri-graph 1 torch
input x: float32[4, 4] = normal()
y = torch.relu(x)
z = torch.add(x, y)
"""

    def __init__(self, device: str) -> None:
        self._device = device

    def set_up(self) -> None:
        placement.full_precision()
        if self._device == "cuda":
            total = torch.cuda.get_device_properties(0).total_memory
            torch.cuda.set_per_process_memory_fraction(min(Gpus.DEVICE_MEMORY / total, 1.0))

    def on_cpu(self) -> AbstractContextManager[object]:
        return nullcontext()

    @contextmanager
    def placing(self) -> Iterator[None]:
        if self._device == "cuda":
            torch.cuda.manual_seed(recipes.SEED)
        with torch.device(self._device):
            yield

    @contextmanager
    def deterministic(self) -> Iterator[None]:
        torch.use_deterministic_algorithms(True)
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(False)

    def moved(self, case: "LoadedCase") -> "LoadedCase":
        # Steps that share a maker go on doing so, as that is how one shape is told from two.
        makers = {
            step.inputs: placement.making_on(self._device, step.inputs) for step in case.steps
        }
        return replace(
            case,
            make_model=placement.making_on(self._device, case.make_model),
            steps=[replace(step, inputs=makers[step.inputs]) for step in case.steps],
        )


class _DeviceCache(TensorCache):
    def __init__(self, device: str) -> None:
        super().__init__()
        self._device = device

    def dense(self, source: Source) -> Tensor:
        with torch.device("cpu"):
            tensor = super().dense(source)
        return placement.tensor_on(self._device, tensor)

    def cotangent(self, result: Tensor) -> Tensor:
        with torch.device("cpu"):
            return super().cotangent(result).to(result.device)


def backend(host: Backend, gpus: Gpus) -> Backend:
    device = TorchBackend(_DeviceCache(gpus.device))
    return on_gpu.backend(host, device, TorchSide(gpus.device), gpus)
