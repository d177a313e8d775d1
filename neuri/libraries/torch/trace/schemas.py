"""Calls that PyTorch's samples lack, found from its schemas, signatures and documentation."""

import inspect
import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from neuri.libraries.common.tracing import Trace
from neuri.libraries.torch.adapter import calls
from neuri.libraries.torch.trace.capture import trace_of

_DRAWS, _KEPT = 300, 5  # For each overload.
_SAMPLES, _KEPT_FOR_A_VALUE = 12, 3
_DTYPES = (*[torch.float32] * 4, torch.bfloat16, torch.int8, torch.int64)
_ENUMS = {
    "dtype": (torch.float64, torch.bfloat16, torch.complex64, torch.int32),
    "memory_format": (torch.channels_last, torch.contiguous_format, torch.preserve_format),
    "layout": (torch.sparse_coo, torch.sparse_csr),
}
_NOT_OURS = ("device", "generator", "pin_memory", "requires_grad", "out")


def drawn_calls(api: str) -> Iterator[Trace | None]:
    """Valid calls of an ATen operator, by trying small arguments of the types in its schemas."""
    random, operator = Random(api), calls.resolve(api)
    torch.default_generator.manual_seed(0)
    for schema in _schemas(api):
        forms: set[str] = set()
        for _ in range(_DRAWS):
            draw = _Draw(random)
            asked = [each for each in schema.arguments if each.name not in _NOT_OURS]
            args = [draw.argument(each) for each in asked if not each.kwarg_only]
            kwargs = {each.name: draw.argument(each) for each in asked if each.kwarg_only}
            form = repr(tree_map_only(torch.Tensor, torch.Tensor.dim, args))
            if form not in forms and _works(operator, args, kwargs):
                forms.add(form)
                yield trace_of(api, args, kwargs)
            if len(forms) == _KEPT:
                break


class _Draw:
    """One call's arguments. All extents are equal, which meets most constraints between them."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._extent = random.choice((2, 3, 4, 6, 32))
        self._rank = random.randint(1, 2 if self._extent > 6 else 5)
        self._dtype = random.choice(_DTYPES)
        self._alike = random.random() < 0.4

    def argument(self, argument: Any) -> Any:
        optional = argument.has_default_value() or argument.type.kind() == "OptionalType"
        if argument.name in _ENUMS or (optional and self._random.random() < 0.6):
            return argument.default_value
        return self._value(argument.type, argument.name, argument.N)

    def _value(self, kind: Any, name: str, length: int | None = None) -> Any:
        choose = self._random.choice
        match kind.kind():
            case "OptionalType":
                return self._value(kind.getElementType(), name, length)
            case "ListType":
                return [self._value(kind.getElementType(), name) for _ in range(length or 2)]
            case "TensorType":
                return self._tensor(name)
            case "IntType" | "SymIntType":
                return self._extent if "size" in name else choose((0, 1, 1, 2))
            case "BoolType":
                return choose((False, True))
            case "StringType":
                return choose(("sum", "mean", "left", "right"))
        return choose((0.5, 2.0))

    def _tensor(self, name: str) -> Any:
        rank = self._rank if self._alike else self._random.randint(1, self._rank)
        dtype = self._dtype if self._alike or self._random.random() < 0.9 else torch.int8
        values = 0.5 + torch.rand([self._extent] * rank)
        return values.to(torch.bool if "mask" in name else dtype)


def varied_calls(api: str, samples: Sequence[Any]) -> Iterator[Trace | None]:
    """OpInfo's samples with the strings, flags and enumerations that none of them has."""
    function = calls.resolve(api)
    given = [((each.input, *each.args), each.kwargs) for each in samples]
    strings = {leaf for leaf in tree_leaves(given) if isinstance(leaf, str)}
    quoted = re.findall(r"""["']([\w-]{1,16})["']""", function.__doc__ or "")
    words = [word for word in dict.fromkeys(quoted) if word not in {*strings, "cpu", "cuda"}]
    keywords = {key: value for _, kwargs in given for key, value in kwargs.items()}
    options: dict[str, Sequence[Any]] = {}
    for name, default in {**_defaults(api), **keywords}.items():
        if isinstance(default, str):
            options[name] = words
        elif name not in (*keywords, *_NOT_OURS):
            options[name] = [not default] if isinstance(default, bool) else _ENUMS.get(name, ())
    for name, values in options.items():
        for value in values:
            some = given[:: len(given) // _SAMPLES + 1]
            tried = ((args, {**kwargs, name: value}) for args, kwargs in some)
            valid = [call for call in tried if _works(function, *call)]
            yield from (trace_of(api, *call) for call in valid[-_KEPT_FOR_A_VALUE:])


def _defaults(api: str) -> dict[str, Any]:
    if inspect.isfunction(function := calls.resolve(api)):
        return {name: each.default for name, each in inspect.signature(function).parameters.items()}
    arguments = (each for schema in _schemas(api) for each in schema.arguments)
    return {each.name: each.default_value for each in arguments if each.has_default_value()}


def _schemas(api: str) -> list[Any]:
    """Without the `out=` overloads, which inference tries by itself."""
    module, _, name = api.rpartition(".")
    prefix = module.removeprefix("torch.")
    name = f"{prefix}_{name}" if prefix in ("linalg", "fft", "special") else name
    schemas = torch._C._jit_get_schemas_for_operator(f"aten::{name}")
    return [each for each in schemas if not any(argument.is_out for argument in each.arguments)]


def _works(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    args, kwargs = tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
    try:
        function(*args, **kwargs)
    except Exception:
        return False
    return True
