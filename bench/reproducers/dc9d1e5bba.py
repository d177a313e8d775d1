# [eager] lstm: crash (SIGSEGV)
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
    def forward(self, x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10):
        _, _, t13 = torch.lstm(
            x9, [x0, x1], [x10, x2, x3, x4, x5, x6, x7, x8], True, 0, 1.0, True, False, False
        )
        return t13


def example_inputs():
    x0 = normal((2, 1, 1), torch.float64, seed=15)
    x1 = normal((1, 1, 1), torch.float64, seed=1)
    x2 = normal((), torch.float64, seed=2)
    x3 = normal((), torch.float64, seed=12)
    x4 = normal((), torch.float64, seed=3)
    x5 = normal((), torch.float64, seed=15)
    x6 = normal((), torch.float64, seed=6)
    x7 = normal((), torch.float64, seed=12)
    x8 = normal((), torch.float64, seed=8)
    x9 = normal((), torch.float64, seed=0)
    x10 = normal((), torch.float64, seed=5)
    return x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    run(Model())
