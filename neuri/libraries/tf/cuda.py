"""How TensorFlow uses a GPU."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, cast

import tensorflow as tf

from neuri.gpu import Gpus, NoContext
from neuri.libraries.common.device import Device, OnBothDevices
from neuri.libraries.tf.backend import TensorFlowBackend

if TYPE_CHECKING:
    from neuri.libraries.tf.executor.loading import LoadedCase


class TensorFlowDevice(Device):
    sample = """neuri-graph 1 tf
input x: float32[4, 4] = normal()
y = tf.raw_ops.Relu(features=x)
z = tf.raw_ops.AddV2(x=x, y=y)
"""

    def set_up(self) -> None:
        tf.config.experimental.enable_tensor_float_32_execution(False)
        if self.gpus.device == "cuda":
            found = tf.config.list_physical_devices("GPU")
            if not found:  # It would run everything on the CPU, and say nothing.
                raise NoContext("TensorFlow sees no GPU: pip install 'tensorflow[and-cuda]'")
            limit = tf.config.LogicalDeviceConfiguration(memory_limit=Gpus.DEVICE_MEMORY >> 20)
            tf.config.set_logical_device_configuration(found[0], [limit])

    def home(self) -> AbstractContextManager[object]:
        return cast(AbstractContextManager[object], tf.device("/CPU:0"))

    def placing(self) -> AbstractContextManager[object]:
        """An op without a kernel for the GPU runs on the CPU, as it does for a user."""
        name = "/GPU:0" if self.gpus.device == "cuda" else "/CPU:0"
        return cast(AbstractContextManager[object], tf.device(name))

    @contextmanager
    def deterministic(self) -> Iterator[None]:
        from tensorflow.python.framework import config  # Only this private one can undo it.

        config.enable_op_determinism()
        try:
            yield
        finally:
            config.disable_op_determinism()

    def moved(self, case: "LoadedCase") -> "LoadedCase":
        """An op fetches its operands from anywhere, but XLA wants variables on its own device."""
        if not (case.variables and case.remake):
            return case
        with self.placing():
            return case.remake()


class TensorFlowGpuBackend(OnBothDevices, TensorFlowBackend):
    def __init__(self, gpus: Gpus) -> None:
        super().__init__(TensorFlowDevice(gpus), TensorFlowBackend())
