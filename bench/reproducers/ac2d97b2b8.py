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


def storage_of(values, strides, offset):
    """The flat memory that shows `values` through these strides. Gaps hold zeros."""
    places = torch.tensor(offset)
    for axis, stride in enumerate(strides):
        values = values if stride else values.narrow(axis, 0, min(values.shape[axis], 1))
        places = places[..., None] + stride * torch.arange(values.shape[axis])
    storage = torch.zeros(int(places.max()) + 1 if places.numel() else offset, dtype=values.dtype)
    storage.as_strided(values.shape, strides, offset).copy_(values)
    return storage


def strided(values, strides, offset=0):
    return storage_of(values, strides, offset).as_strided(values.shape, strides, offset).detach()


class Model(torch.nn.Module):
    def forward(self, x0, x1):
        t2 = torch.triu(x0, out=x1)
        return t2


def example_inputs():
    x0 = normal((1, 2, 1, 2, 1), torch.float32, seed=5)
    x1 = strided(normal((1, 2, 1, 2, 1), torch.float32, seed=5), (4, 1, 4, 2, 1))
    return x0, x1


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    run(Model())
