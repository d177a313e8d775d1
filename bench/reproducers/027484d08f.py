# [dynamo, dynamic] scatter_add: RuntimeError: Cannot call numel() on tensor with symbolic
# sizes/strides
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
    def forward(self, x0, x1, x2, x3):
        t4 = torch.scatter_add(x1, 0, x2, x0, out=x3)
        return t4


def example_inputs():
    x0 = normal((1,), torch.float32, seed=13)
    x1 = normal((2,), torch.float32, seed=5)
    x2 = integers((1,), torch.int64, 0, 1, seed=1)
    x3 = normal((2,), torch.float32, seed=13)
    return x0, x1, x2, x3


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    compiled = torch.compile(Model(), backend="eager", dynamic=True)
    run(compiled)
