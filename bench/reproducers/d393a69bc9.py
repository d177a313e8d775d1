# [inductor, freezing] conv2d + add: wrong values
import torch
import torch.nn.functional as F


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
        self.register_buffer("w0", normal((), torch.float32, seed=4))
        self.register_buffer("w3", normal((1, 1, 1, 1), torch.float32, seed=2))

    def forward(self, x1, x2):
        t4 = F.conv2d(x1, self.w3, x2, padding=1)
        t5 = torch.add(t4, self.w0, alpha=-0.5)
        return t5


def example_inputs():
    x1 = normal((1, 1, 1, 1), torch.float32, seed=1)
    x2 = normal((1,), torch.float32, seed=3)
    return x1, x2


def double(x):
    return x.detach().double().requires_grad_(x.requires_grad) if x.is_floating_point() else x


def run(model, convert=lambda x: x):
    inputs = [convert(x) for x in example_inputs()]
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    expected = run(Model())
    exact = run(Model().double(), double)
    compiled = torch.compile(Model())
    torch._inductor.config.freezing = True
    actual = run(compiled)
    print("eager:", expected)
    print("inductor:", actual)
    print("float64 eager:", exact)
    torch.testing.assert_close(actual, expected, equal_nan=True)
