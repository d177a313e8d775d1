"""The fake library on a fake GPU, whose kernels have planted faults.

| Kernel                   | Does                                                        |
|--------------------------|-------------------------------------------------------------|
| `flip` of a matrix       | leaves it as it is: a wrong value                           |
| `floor` of float64       | reads an illegal address, which loses the context           |
| `pad` by more than 1,000 | asserts, where the CPU raises: no fault, but a lost context |
| `relu`                   | varies from run to run, unless it is told not to: no fault  |
| any, on int32            | does not exist: no fault                                    |
"""

import ctypes
import itertools
import os
from contextlib import contextmanager
from dataclasses import replace

from neuri import gpu
from neuri.libraries.common.device import Device, OnBothDevices
from neuri.stages.observation import Failure
from tests import fake_library as fake

ILLEGAL_ADDRESS, ASSERT = 700, 710
_ON_CPU = dict(fake.OPERATORS)
_noise = itertools.count(1)


class FakeDevice(Device):
    varies = True
    sample = fake.chain("neg(_)").text()

    def set_up(self):
        if os.environ.get("FAKE_GPU_LACKS") == "device":
            raise gpu.NoContext("the library sees no GPU")

    @contextmanager
    def placing(self):
        fake.OPERATORS.update({api: self._kernel(api) for api in _ON_CPU})
        try:
            yield
        finally:
            fake.OPERATORS.update(_ON_CPU)

    @contextmanager
    def deterministic(self):
        self.varies = False
        yield
        self.varies = True

    def _kernel(self, api):
        def kernel(x, *args, **kwargs):
            if x.dtype == "int32":
                raise TypeError(f"{api} has no kernel for int32")
            error = ILLEGAL_ADDRESS * (api == "fake.floor" and x.dtype == "float64")
            error = ASSERT if api == "fake.pad" and args and args[0] > 1000 else error
            if ctypes.CDLL("libcuda.so.1").fake_launch(f"{api}<{x.dtype}>".encode(), error):
                raise ValueError("CUDA error: an earlier kernel failed")
            if error == ASSERT or (api == "fake.flip" and x.ndim == 2):
                return x.copy()
            result = _ON_CPU[api](x, *args, **kwargs)
            return result + next(_noise) % 100 if api == "fake.relu" and self.varies else result

        return kernel


_SCRIPT = """
import ctypes
from tests.gpu.fake_gpu import FakeDevice

with FakeDevice(None).placing():
    actual = fake.evaluate(program)
if ctypes.CDLL("libcuda.so.1").cuCtxSynchronize():
    raise RuntimeError("CUDA error: an illegal memory access was encountered")
for tensor in program.returns:
    np.testing.assert_allclose(actual[tensor], expected[tensor], 1e-5, 1e-5)
"""


class Compiler(fake.Compiler):
    def run(self, executor, job):
        if os.environ.get("FAKE_GPU_LACKS") == "toolchain":
            return Failure("TritonMissing: no Triton", compiling=True)
        return super().run(executor, job)


class Backend(OnBothDevices, fake.FakeBackend):
    pass


class GpuLibrary(fake.FakeLibrary):
    def set_up_for(self, targets, device):
        return GpuLibrary(targets, gpu.gpus_for(device))

    def on_gpu(self, target):
        if not target.eager:
            target = replace(target, stages=tuple(Compiler(each.name) for each in target.stages))
        return target.on_gpu(Compiler(gpu.STAGE))

    def executor(self, cache):
        gpu.prepare_server(self.gpus)
        return fake.FakeExecutor(FakeDevice(self.gpus))

    def reproducer(self, graph, claim):
        return super().reproducer(graph, claim._replace(pipeline=None)) + _SCRIPT

    def load(self):
        gpu.prepare_server(self.gpus)
        return Backend(FakeDevice(self.gpus), fake.FakeBackend())
