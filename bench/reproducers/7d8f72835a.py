# [inductor] addcmul_ + nanmedian: wrong dtype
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
    def forward(self, x0, x1, x2):
        t3 = x0.addcmul_(x1, x2, value=0)
        t4 = t3.nanmedian()
        return t4


def example_inputs():
    x0 = normal((), torch.int16, seed=7)
    x1 = normal((), torch.int16, seed=3)
    x2 = normal((), torch.int16, seed=12)
    return x0, x1, x2


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    expected = run(Model())
    compiled = torch.compile(Model())
    actual = run(compiled)
    print("eager:", expected)
    print("inductor:", actual)
    torch.testing.assert_close(actual, expected, equal_nan=True)
