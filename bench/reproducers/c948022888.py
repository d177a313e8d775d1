# [inductor] transpose + matmul + div + softmax: wrong values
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
        t3 = x0.permute([0, 2, 1, 3])
        t4 = x1.permute([0, 2, 1, 3])
        t5 = x2.permute([0, 2, 1, 3])
        t6 = t4.transpose(-2, -1)
        t7 = torch.matmul(t3, t6)
        t8 = t7.div(2.0)
        t9 = t8.softmax(-2, dtype=torch.float16)
        t10 = t9.matmul(t5)
        return t10


def example_inputs():
    x0 = normal((4, 4, 4, 4), torch.float16, seed=1)
    x1 = normal((4, 4, 4, 4), torch.float16, seed=2)
    x2 = normal((4, 4, 4, 4), torch.float16, seed=3)
    return x0, x1, x2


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
    with torch.no_grad():
        outputs = model(*inputs)
    return outputs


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
