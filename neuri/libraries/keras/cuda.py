"""Keras's side of testing on a GPU."""

from contextlib import AbstractContextManager
from typing import cast

import keras

from neuri.libraries.common import on_gpu


class KerasSide:
    def __init__(self, device: str) -> None:
        self._device = device

    def set_up(self) -> None:
        """JAX is told all that it needs by the environment."""
        side: on_gpu.Side | None = None
        if keras.backend.backend() == "torch":
            from neuri.libraries.torch.cuda import TorchSide

            side = TorchSide(self._device)
        elif keras.backend.backend() == "tensorflow":
            from neuri.libraries.tf.cuda import TensorFlowSide

            side = TensorFlowSide(self._device)
        if side:
            side.set_up()

    def on_cpu(self) -> AbstractContextManager[object]:
        return cast(AbstractContextManager[object], keras.device("cpu:0"))

    def placing(self) -> AbstractContextManager[object]:
        name = "gpu:0" if self._device == "cuda" else "cpu:0"
        return cast(AbstractContextManager[object], keras.device(name))
