# [dynamo] autograd.Function + mark_non_differentiable(): wrong gradient
import torch


def integers(shape, dtype, low, high, seed):
    return torch.randint(low, high, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def tensors(result):
    """The tensors in a result, however they are nested."""
    if isinstance(result, (tuple, list)):
        return [tensor for part in result for tensor in tensors(part)]
    return [result] if isinstance(result, torch.Tensor) else []


def cotangent(result):
    """Uneven, so that a misplaced gradient shows, and exact in every dtype."""
    if result.is_nested:
        return torch.ones_like(result.detach().contiguous())
    values = (torch.arange(result.numel()) * 3 % 7 + 1).reshape(result.shape) / 4
    return (values * (1 - 0.5j) if result.is_complex() else values).to(result.dtype)


def backward(results):
    outputs = [result.to_dense() for result in tensors(results) if result.requires_grad]
    if outputs:
        torch.autograd.backward(outputs, [cotangent(output) for output in outputs])


def outline(value):
    """The value as text, and the tensors and floats that the text leaves out."""
    numbers = []
    opened = []

    def text(x):
        name = type(x).__name__
        if name == "ndarray":
            x = torch.as_tensor(x.copy())
        if isinstance(x, (torch.Tensor, float, complex)):
            numbers.append(x)
            return "tensor" if isinstance(x, torch.Tensor) and name != "ndarray" else name
        is_enum = hasattr(type(x), "__members__")
        if x is None or is_enum or isinstance(x, (int, str, range, torch.dtype)):
            return repr(x)
        if isinstance(x, (set, frozenset)):
            return f"{name}({sorted((repr(each) for each in x if isinstance(each, (int, str))))})"
        if not isinstance(x, tuple):
            for number, other in enumerate(opened):
                if other is x:
                    return f"object {number} again"
        if isinstance(x, dict):
            opened.append(x)
            return f"{name}({', '.join((f'{text(key)}: {text(x[key])}' for key in x))})"
        if isinstance(x, (list, tuple)) or name == "deque":
            opened.extend([] if isinstance(x, tuple) else [x])
            return f"{name}({', '.join(map(text, x))})"
        is_own = not type(x).__module__.startswith(("builtins", "torch", "functools", "contextlib"))
        is_own &= not isinstance(x, (type, type(torch)))
        if not (is_own or isinstance(x, torch.nn.Module)) or not hasattr(x, "__dict__"):
            return "object"
        opened.append(x)
        fields = {**vars(x), **(x._modules if isinstance(x, torch.nn.Module) else {})}
        keys = [key for key in sorted(fields) if not key.startswith(("_", "torchdynamo"))]
        return f"{name}({', '.join((f'{key}={text(fields[key])}' for key in keys))})"

    return (text(value), numbers)


def widen(value):
    """A tensor or dtype in 64 bits. Strides are kept, which `double()` does not promise."""
    if isinstance(value, torch.dtype):
        wide = torch.complex128 if value.is_complex else torch.float64
        return wide if value.is_floating_point or value.is_complex else value
    if not isinstance(value, torch.Tensor) or widen(value.dtype) == value.dtype:
        return value
    if value.is_mkldnn:
        wide = value.detach().to_dense().double()
    elif value.layout != torch.strided or value.is_conj() or value.is_neg() or not value.numel():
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


class Custom0(torch.autograd.Function):
    def forward(ctx, x0, x1):
        y0 = x0 * 2
        ctx.mark_non_differentiable(y0)
        return x0, y0

    def backward(ctx, grad0, grad1):
        return grad1, grad0


class Model(torch.nn.Module):
    def forward(self, t0):
        t1, t2 = Custom0.apply(t0, t0)
        return t2


def example_inputs():
    x0 = integers((2, 3), torch.float32, -4, 6, seed=29).requires_grad_()
    return (x0,)


def run(model, convert=lambda x: x):
    inputs = [convert(x) for x in example_inputs()]
    torch.manual_seed(0)
    outputs = model(*inputs)
    backward(outline(outputs)[1])
    return torch.zeros_like(inputs[0]) if inputs[0].grad is None else inputs[0].grad


if __name__ == "__main__":
    torch.set_num_threads(1)
    expected = run(Model())
    model = Model()._apply(widen)
    with Float64():
        exact = run(model, widen)
    compiled = torch.compile(Model(), backend="eager")
    torch._inductor.config.fallback_random = True
    actual = run(compiled)
    print("eager:", expected)
    print("dynamo:", actual)
    print("float64 eager:", exact)
    torch.testing.assert_close(actual, expected, equal_nan=True)
