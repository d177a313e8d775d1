# [eager] triu: crash (SIGABRT)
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


x = normal((1, 512, 1, 512, 1), torch.float32, seed=5)
y = (
    torch.full((262144,), 0.0)
    .as_strided((1, 512, 1, 512, 1), (262144, 1, 262144, 512, 1), 0)
    .copy_(normal((1, 512, 1, 512, 1), torch.float32, seed=5))
)
torch.triu(x, out=y)
