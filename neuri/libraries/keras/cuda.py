"""How Keras uses a GPU."""

from contextlib import AbstractContextManager
from typing import cast

import keras

from neuri.gpu import Gpus
from neuri.libraries.common.device import Device, OnBothDevices
from neuri.libraries.keras.backend import KerasBackend


class KerasDevice(Device):
    def __init__(self, gpus: Gpus, voter: bool = False) -> None:
        """A `voter` runs everything on the GPU."""
        super().__init__(gpus)
        self._voter = voter

    def set_up(self) -> None:
        """JAX is told all that it needs by the environment."""
        if keras.backend.backend() == "torch":
            from neuri.libraries.torch.cuda import TorchDevice

            TorchDevice(self.gpus).set_up()
        elif keras.backend.backend() == "tensorflow":
            from neuri.libraries.tf.cuda import TensorFlowDevice

            TensorFlowDevice(self.gpus).set_up()

    def home(self) -> AbstractContextManager[object]:
        return self.placing() if self._voter else _on("cpu:0")

    def placing(self) -> AbstractContextManager[object]:
        return _on("gpu:0" if self.gpus.device == "cuda" else "cpu:0")


def _on(name: str) -> AbstractContextManager[object]:
    return cast(AbstractContextManager[object], keras.device(name))


class KerasGpuBackend(OnBothDevices, KerasBackend):
    def __init__(self, gpus: Gpus) -> None:
        super().__init__(KerasDevice(gpus), KerasBackend())
