# [inductor, freezing] scatter: IndexError: list assignment index out of range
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


def integers(shape, dtype, low, high, seed):
    return torch.randint(low, high, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("w0", integers((), torch.int64, 0, 1, seed=7))

    def forward(self, x1, x2):
        t3 = x2.scatter(0, self.w0, x1)
        return t3


def example_inputs():
    x1 = normal((), torch.float32, seed=8)
    x2 = normal((), torch.float32, seed=14)
    return x1, x2


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    compiled = torch.compile(Model())
    torch._inductor.config.freezing = True
    run(compiled)
