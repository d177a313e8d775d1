# [dynamo] set_grad_enabled + graph break + item write: wrong Python value in the result
import torch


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
    out0 = []
    with torch.set_grad_enabled(True):
        dict_t0 = {"b": t0}
        dict_t0[False] = (torch._dynamo.graph_break(), t0)[1]
        out0.append(dict_t0)
    return out0


x0 = torch.tensor([3.0, 1.0, -2.0])
with torch.no_grad():
    expected = outline(f(x0))
    actual = outline(torch.compile(f, backend="eager")(x0))
assert actual[0] == expected[0], (actual[0], expected[0])
