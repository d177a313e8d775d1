# [dynamo] register_hook() + remove(): AssertionError: idx must not be None for hook removal
import torch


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


def f(t0):
    (t0 * 2).register_hook(lambda grad0: grad0 * 2 + 2).remove()


x0 = torch.tensor([[4.0, -3.0, 4.0], [-3.0, 2.0, -2.0]]).requires_grad_()
backward(outline(f(x0))[1])  # This works.
backward(outline(torch.compile(f, backend="eager")(x0))[1])
