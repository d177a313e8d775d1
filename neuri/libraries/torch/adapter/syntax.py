"""Writes PyTorch calls as people do, such as `x[1:] + y` for `__getitem__` and `__add__`."""

from collections.abc import Mapping, Sequence

from neuri.graph.program import Argument, Node, Ref
from neuri.libraries.common import emit
from neuri.libraries.common.syntax import Speller
from neuri.libraries.torch.adapter import allowed

_METHOD = "torch.Tensor."
_FUNCTIONAL = "torch.nn.functional."
_ARITHMETIC = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "matmul": "@",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_BINARY = {f"{_METHOD}__{name}__": sign for name, sign in (_ARITHMETIC | _COMPARISONS).items()}
_REFLECTED = {f"{_METHOD}__r{name}__": sign for name, sign in _ARITHMETIC.items()}
_AUGMENTED = {f"{_METHOD}__i{name}__": f"{sign}=" for name, sign in _ARITHMETIC.items()}
_UNARY = {f"{_METHOD}__neg__": "-", f"{_METHOD}__pos__": "+", f"{_METHOD}__invert__": "~"}
# Where `return_indices` or `return_inverse` comes among the positional arguments.
_FIRST_FLAG = {
    "max_pool": 6,
    "MaxPool": 4,
    "adaptive_max_pool": 2,
    "AdaptiveMaxPool": 1,
    "fractional_max_pool": 4,
    "FractionalMaxPool": 3,
    "unique": 1,
    "nonzero": 1,
}


SPELLER = Speller("torch.{}".format)
value, arguments = SPELLER.value, SPELLER.arguments


def dictionary(items: Mapping[str, Argument], names: Sequence[str]) -> str:
    return "{" + ", ".join(f"{value(k)}: {value(v, names)}" for k, v in items.items()) + "}"


def uses_functional(node: Node) -> bool:
    """Whether the call is spelt with `F`."""
    return node.api.startswith(_FUNCTIONAL)


def call(node: Node, names: Sequence[str]) -> str:
    """The expression for a node that is not a layer."""
    api, args = node.api, node.args
    if uses_functional(node):
        return f"F.{api.removeprefix(_FUNCTIONAL)}({arguments(args, node.kwargs, names)})"
    if api in allowed.PROPERTIES:
        owner = names[args[0].index] if isinstance(args[0], Ref) else f"({value(args[0], names)})"
        return f"{owner}.{api.removeprefix(_METHOD)}"
    if not (api.startswith(_METHOD) and args and isinstance(args[0], Ref)):
        return f"{api}({arguments(args, node.kwargs, names)})"
    tensor = names[args[0].index]
    if api in _UNARY and _takes(node, 1):
        return _UNARY[api] + tensor
    if api == f"{_METHOD}__getitem__" and _takes(node, 2):
        return f"{tensor}[{_subscript(args[1], names)}]"
    if api in _BINARY and _takes_operand(node):
        return f"{tensor} {_BINARY[api]} {value(args[1], names)}"
    if api in _REFLECTED and _takes_operand(node) and not isinstance(args[1], Ref):
        return f"{_operand(args[1], names)} {_REFLECTED[api]} {tensor}"
    return f"{tensor}.{api.removeprefix(_METHOD)}({arguments(args[1:], node.kwargs, names)})"


def assignment(node: Node, names: Sequence[str], output: str) -> list[str] | None:
    """The statements for a node that Python writes as `x[i] = y` or `x += y`."""
    args = node.args
    if node.api == f"{_METHOD}__setitem__" and _takes(node, 3):
        return [f"{value(args[0], names)}[{_subscript(args[1], names)}] = {value(args[2], names)}"]
    if node.api in _AUGMENTED and _takes_operand(node):
        update = f"{output} {_AUGMENTED[node.api]} {value(args[1], names)}"
        return [f"{output} = {value(args[0], names)}", update]
    return None


def unpacking(node: Node, expression: str, targets: list[str]) -> str:
    """The statement that gives a call's first tensors to `targets`, where `_` is one not needed."""
    packing = allowed.apis()[node.api]
    if packing in ("pair", "either"):
        if len(node.outputs) > 1:
            packing = "2" if packing == "pair" else "list"
        else:
            packing = "nested" if _may_return_several(node) else ""
    if node.api == "torch.nn.LSTM" and 0 < len(targets) <= 3:
        output, hidden, cell = [*targets, "_", "_"][:3]
        return f"{output}, {'_' if len(targets) == 1 else f'({hidden}, {cell})'} = {expression}"
    return emit.unpacking(targets, expression, packing, "tensors")


def _may_return_several(node: Node) -> bool:
    """Whether the arguments make the API return a tuple. A wrong yes costs only readability."""
    name = node.api.rpartition(".")[2]
    args, kwargs = (node.layer.args, node.layer.kwargs) if node.layer else (node.args, node.kwargs)
    if name in ("max", "min", "median", "nanmedian"):
        dims = {"dim", "axis"} & kwargs.keys()
        return bool(dims) or any(not isinstance(each, Ref) for each in args)
    if name == "where":
        return len(args) + len(kwargs) == 1
    if name.startswith("atleast_"):
        return len(args) != 1 or not isinstance(args[0], Ref)
    if name == "quantize_per_tensor":
        return not args or not isinstance(args[0], Ref)
    flags = [each for key, each in kwargs.items() if key.startswith(("return_", "as_tuple"))]
    first_flag = next((at for prefix, at in _FIRST_FLAG.items() if name.startswith(prefix)), 0)
    return any(flags) or any(args[first_flag:])


def _takes(node: Node, count: int) -> bool:
    return len(node.args) == count and not node.kwargs and isinstance(node.args[0], Ref)


def _takes_operand(node: Node) -> bool:
    return _takes(node, 2) and isinstance(node.args[1], Ref | int | float | complex)


def _operand(argument: Argument, names: Sequence[str]) -> str:
    text = value(argument, names)
    return f"({text})" if text.startswith("-") else text


def _subscript(index: Argument, names: Sequence[str]) -> str:
    def one(part: Argument) -> str:
        if not isinstance(part, slice):
            return value(part, names)
        bounds = (part.start, part.stop) + (() if part.step is None else (part.step,))
        return ":".join("" if each is None else value(each, names) for each in bounds)

    if isinstance(index, tuple) and index:
        return ", ".join(map(one, index)) + ("," if len(index) == 1 else "")
    return one(index)
