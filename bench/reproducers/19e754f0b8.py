# [aoti] add_: RuntimeError: false INTERNAL ASSERT FAILED at
# "aten/src/ATen/RegisterFunctionalization_0.cpp":2290, please report a bug to ...
import torch


def normal(shape, dtype, seed):
    generator = torch.Generator().manual_seed(seed)
    if dtype.is_floating_point or dtype.is_complex:
        wide = torch.complex128 if dtype.is_complex else torch.float64
        count = torch.Size(shape).numel()
        # Whole blocks of 16 make each value independent of the count.
        values = torch.randn(-count % 16 + count, dtype=wide, generator=generator)
        return values[:count].reshape(shape).to(dtype, copy=True)
    low, high = (0, 2) if dtype == torch.bool else (-8 if dtype.is_signed else 0, 9)
    return torch.randint(low, high, shape, generator=generator).to(dtype)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.c0 = normal((32, 6, 3, 2), torch.float32, seed=5)

    def forward(self, x):
        const = self.c0.clone()
        a = const.add_(x)
        return const, a


torch.manual_seed(0)
x = torch.randn(32, 6, 3, 2)
with torch.no_grad():
    Model()(x)  # This works.
    program = torch.export.export(Model(), (x,))
    package = torch._inductor.aoti_compile_and_package(program)
    model = torch._inductor.aoti_load_package(package)
    model(x)
