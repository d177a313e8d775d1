# [dynamo] __rshift__: RuntimeError: rshift: Expected input tensor to have an integral dtype. Got
# torch.bool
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
    def forward(self, x0, x1):
        t2 = x0 >> x1
        return t2


def example_inputs():
    x0 = normal((1, 1, 1), torch.bool, seed=1)
    x1 = normal((), torch.int16, seed=7)
    return x0, x1


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    compiled = torch.compile(Model(), backend="eager")
    run(compiled)
