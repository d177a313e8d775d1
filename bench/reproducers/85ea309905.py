# [torchscript, script] embedding: wrong values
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


def integers(shape, dtype, low, high, seed):
    return torch.randint(low, high, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


class Model(torch.nn.Module):
    def forward(self, x0, x1):
        t2 = F.embedding(x1, x0, max_norm=1.0)
        return t2


def example_inputs():
    x0 = normal((1, 2), torch.float32, seed=4)
    x1 = integers((), torch.int64, 0, 1, seed=13)
    return x0, x1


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
    with torch.no_grad():
        converted = torch.jit.script(Model())
    actual = run(converted)
    print("eager:", expected)
    print("torchscript:", actual)
    print("float64 eager:", exact)
    torch.testing.assert_close(actual, expected, equal_nan=True)
