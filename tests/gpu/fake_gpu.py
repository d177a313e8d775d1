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
from contextlib import contextmanager, nullcontext

from neuri import gpu
from neuri.libraries.common import on_gpu
from neuri.stages.observation import Failure
from tests import fake_library as fake

ILLEGAL_ADDRESS, ASSERT = 700, 710
_ON_CPU = dict(fake.OPERATORS)
_noise = itertools.count(1)


class Side:
    varies = True
    sample = fake.chain("neg(_)").text()

    def set_up(self):
        if os.environ.get("FAKE_GPU_LACKS") == "device":
            raise gpu.NoContext("the library sees no GPU")

    on_cpu = nullcontext

    def moved(self, program):
        return program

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
from tests.gpu.fake_gpu import Side

with Side().placing():
    actual = fake.evaluate(program)
if ctypes.CDLL("libcuda.so.1").cuCtxSynchronize():
    raise RuntimeError("CUDA error: an illegal memory access was encountered")
for tensor in program.returns:
    np.testing.assert_allclose(actual[tensor], expected[tensor], 1e-5, 1e-5)
"""


class Executor(fake.FakeExecutor):
    def run(self, jobs, around, quick):
        if os.environ.get("FAKE_GPU_LACKS") == "toolchain":
            return [Failure("TritonMissing: no Triton", compiling=True) for _ in jobs]
        return super().run(jobs, around, quick)


class GpuLibrary(fake.FakeLibrary):
    def set_up_for(self, targets, device):
        library = GpuLibrary()
        library.gpus = gpu.gpus_for(device)
        library.targets = {name: on_gpu.target(each) for name, each in library.targets.items()}
        return library

    def executor(self, cache):
        gpu.prepare_server(self.gpus)
        return on_gpu.executor(Executor(), Side(), self.gpus)

    def reproducer(self, graph, claim):
        return super().reproducer(graph, claim._replace(pipeline=None)) + _SCRIPT

    def load(self):
        gpu.prepare_server(self.gpus)
        return on_gpu.backend(fake.FakeBackend(), fake.FakeBackend(), Side(), self.gpus)
