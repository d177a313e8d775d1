"""PyTorch's side of testing on a GPU."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from neuri.program import Source
from neuri.targets.base import Backend
from neuri.targets.common import recipes
from neuri.targets.gpu import Gpus, on_gpu
from neuri.targets.torch import placement
from neuri.targets.torch.backend import TorchBackend
from neuri.targets.torch.tensors import TensorCache

if TYPE_CHECKING:
    from neuri.targets.torch.compile.subject import Subject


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

    def moved(self, subject: "Subject") -> "Subject":
        # Steps that share a maker go on doing so, as that is how one shape is told from two.
        makers = {
            step.inputs: placement.making_on(self._device, step.inputs) for step in subject.steps
        }
        return replace(
            subject,
            make_model=placement.making_on(self._device, subject.make_model),
            steps=[replace(step, inputs=makers[step.inputs]) for step in subject.steps],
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
