# [eager, out-of-place] narrow_copy: wrong values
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
        t2 = torch.narrow_copy(x0, 0, 0, 2, out=x1)
        return t2


def example_inputs():
    x0 = normal((2, 2), torch.float32, seed=3)
    x1 = strided(normal((2, 2), torch.float32, seed=1), (1, 2))
    return x0, x1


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


class OutOfPlace(torch.overrides.TorchFunctionMode):
    """Computes each `x.op_(...)` and `op(..., out=x)` out of place, and copies that into `x`."""

    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        target = result = None
        if isinstance(kwargs.get("out"), torch.Tensor):
            plain = {key: value for key, value in kwargs.items() if key != "out"}
            target, result = (kwargs["out"], function(*args, **plain))
        elif name.endswith("_") and args and callable(getattr(torch.Tensor, name[:-1], None)):
            operands = [each.clone() if each is args[0] else each for each in args]
            target, result = (args[0], getattr(torch.Tensor, name[:-1])(*operands, **kwargs))
        if target is None or result is None or result._is_view() or (name == "detach_"):
            return function(*args, **kwargs)
        if (result.dtype, result.shape) != (target.dtype, target.shape):
            return function(*args, **kwargs)
        return target.copy_(result)


def run(model, convert=lambda x: x):
    inputs = [convert(x) for x in example_inputs()]
    torch.manual_seed(0)
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


if __name__ == "__main__":
    torch.set_num_threads(1)
    expected = run(Model())
    model = Model()._apply(widen)
    with Float64():
        exact = run(model, widen)
    with OutOfPlace():
        actual = run(Model())
    print("eager:", expected)
    print("out-of-place:", actual)
    print("float64 eager:", exact)
    torch.testing.assert_close(actual, expected, equal_nan=True)
