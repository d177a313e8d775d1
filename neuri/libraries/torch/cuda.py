"""How PyTorch uses a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from neuri.gpu import Gpus
from neuri.graph.program import Source
from neuri.libraries.common import recipes
from neuri.libraries.common.device import Device, OnBothDevices
from neuri.libraries.torch.adapter import placement
from neuri.libraries.torch.adapter.tensors import TensorCache
from neuri.libraries.torch.backend import TorchBackend

if TYPE_CHECKING:
    from neuri.libraries.torch.executor.loading import LoadedCase


class TorchDevice(Device):
    sample = """neuri-graph 1 torch
input x: float32[4, 4] = normal()
y = torch.relu(x)
z = torch.add(x, y)
"""

    def set_up(self) -> None:
        placement.full_precision()
        if self.gpus.device == "cuda":
            total = torch.cuda.get_device_properties(0).total_memory
            torch.cuda.set_per_process_memory_fraction(min(Gpus.DEVICE_MEMORY / total, 1.0))

    @contextmanager
    def placing(self) -> Iterator[None]:
        if self.gpus.device == "cuda":
            torch.cuda.manual_seed(recipes.SEED)
        with torch.device(self.gpus.device):
            yield

    @contextmanager
    def deterministic(self) -> Iterator[None]:
        torch.use_deterministic_algorithms(True)
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(False)

    def moved(self, case: "LoadedCase") -> "LoadedCase":
        moving = partial(placement.making_on, self.gpus.device)
        # Calls that share a maker go on doing so, as that is how one shape is told from two.
        makers = {call.inputs: moving(call.inputs) for call in case.calls}
        calls = [call._replace(inputs=makers[call.inputs]) for call in case.calls]
        return replace(case, make_model=moving(case.make_model), calls=calls)


class _DeviceCache(TensorCache):
    def __init__(self, device: str) -> None:
        super().__init__()
        self._device = device

    def copier(self, source: Source, most: int) -> None:
        return None

    def dense(self, source: Source) -> Tensor:
        with torch.device("cpu"):
            tensor = super().dense(source)
        return placement.tensor_on(self._device, tensor)

    def cotangent(self, result: Tensor) -> Tensor:
        with torch.device("cpu"):
            return super().cotangent(result).to(result.device)


class TorchGpuBackend(OnBothDevices, TorchBackend):
    def __init__(self, gpus: Gpus) -> None:
        super().__init__(TorchDevice(gpus), TorchBackend(_DeviceCache(gpus.device)))
