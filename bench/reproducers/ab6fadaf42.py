# [inductor] avg_pool1d: wrong gradient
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
    def forward(self, x0):
        t1 = torch.avg_pool1d(x0, 3, stride=3, padding=1, ceil_mode=True)
        return t1


def example_inputs():
    x0 = strided(normal((1, 1, 15), torch.float32, seed=15), (30, 30, 2)).requires_grad_()
    return (x0,)


def widen(value):
    """A tensor or dtype in 64 bits. Strides are kept, which `double()` does not promise."""
    if isinstance(value, torch.dtype):
        wide = torch.complex128 if value.is_complex else torch.float64
        return wide if value.is_floating_point or value.is_complex else value
    if not isinstance(value, torch.Tensor) or widen(value.dtype) == value.dtype:
        return value
    if value.is_mkldnn:
        wide = value.detach().to_dense().double()
    elif value.layout != torch.strided or value.is_conj() or value.is_neg() or (not value.numel()):
        wide = value.detach().to(widen(value.dtype))
    else:
        size = value.untyped_storage().nbytes() // value.element_size()
        storage = value.detach().as_strided([size], [1], 0).to(widen(value.dtype))
        wide = storage.as_strided(value.shape, value.stride(), value.storage_offset()).detach()
    return wide.requires_grad_(value.requires_grad)


class Float64(torch.utils._python_dispatch.TorchDispatchMode):
    """Keeps every floating-point tensor that the model makes in 64 bits."""

    def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
        if operator is torch.ops.aten.view.dtype:
            raise NotImplementedError("the bits of a value depend on its precision")
        args, kwargs = torch.utils._pytree.tree_map(widen, (args, kwargs or {}))
        return torch.utils._pytree.tree_map(widen, operator(*args, **kwargs))


def run(model, convert=lambda x: x):
    inputs = [convert(x) for x in example_inputs()]
    torch.manual_seed(0)
    outputs = model(*inputs)
    backward(outputs)
    return torch.zeros_like(inputs[0]) if inputs[0].grad is None else inputs[0].grad


if __name__ == "__main__":
    torch.set_num_threads(1)
    expected = run(Model())
    model = Model()._apply(widen)
    with Float64():
        exact = run(model, widen)
    compiled = torch.compile(Model())
    actual = run(compiled)
    print("eager:", expected)
    print("inductor:", actual)
    print("float64 eager:", exact)
    torch.testing.assert_close(actual, expected, equal_nan=True)
