# [eager] GroupNorm: crash (SIGSEGV)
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


def tensors(result):
    """The tensors in a result, however they are nested."""
    if isinstance(result, (tuple, list)):
        return [tensor for part in result for tensor in tensors(part)]
    return [result] if isinstance(result, torch.Tensor) else []


def cotangent(result):
    """Uneven, so that a misplaced gradient shows, and exact in every dtype."""
    if result.is_nested:
        return torch.ones_like(result)
    values = (torch.arange(result.numel()) * 3 % 7 + 1).reshape(result.shape) / 4
    return (values * (1 - 0.5j) if result.is_complex() else values).to(result.dtype)


def backward(results):
    outputs = [result.to_dense() for result in tensors(results) if result.requires_grad]
    if outputs:
        torch.autograd.backward(outputs, [cotangent(output) for output in outputs])


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.groupnorm_0 = torch.nn.GroupNorm(1, 2, 1.0, bias=False)

    def forward(self, x0):
        t1 = self.groupnorm_0(x0)
        return t1


def example_inputs():
    x0 = strided(normal((1, 2, 1, 1), torch.float32, seed=13), (2, 1, 2, 2))
    return (x0,)


def run(model):
    inputs = example_inputs()
    torch.manual_seed(0)
    outputs = model(*inputs)
    backward(outputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    run(Model())
