"""Translates the ATen operators in a pattern into the public calls that a seed may make."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from neuri._core import Rules
from neuri.graph import Graph
from neuri.graph.program import Node
from neuri.libraries.common.arrays import Inexpressible
from neuri.libraries.torch.adapter import allowed, calls

_HOMES = ("torch", "torch.Tensor", "torch.nn.functional")


def _slice(x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Tensor:
    return x[(*[slice(None)] * (dim % x.ndim), slice(start, end, step))]


def _layer(function: Callable[..., Tensor], rank: int, **options: int) -> Callable[..., Tensor]:
    """The public layer that freezing turns into an operator with packed weights."""

    def call(x: Tensor, *_: object, **__: object) -> Tensor:
        with torch._C.DisableTorchFunction():
            channels = x.shape[1 if rank > 2 else -1]
            weight = torch.ones(channels, channels, *[3] * (rank - 2), dtype=x.dtype)
            bias = torch.ones(channels, dtype=x.dtype)
        if rank > 2 and x.ndim != rank:
            raise ValueError("a convolution needs a batch of images")
        return function(x, weight, bias, **options)

    return call


_CONVOLUTION = _layer(F.conv2d, 4, padding=1)
_RENAMED: dict[str, Callable[..., Any]] = {
    "convert_element_type": lambda x, dtype: x.to(dtype),
    "slice": _slice,
    "_safe_softmax": torch.softmax,
    "split_with_sizes": torch.split,
    "convolution": _CONVOLUTION,
    "_convolution_pointwise": _CONVOLUTION,
    "_convolution_transpose_pointwise": _layer(F.conv_transpose2d, 4, padding=1),
    "_linear_pointwise": _layer(F.linear, 2),
}


def public(function: Any) -> Callable[..., Any]:
    if not isinstance(function, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return function  # type: ignore[no-any-return]
    name = function.__name__.partition(".")[0]
    if name in _RENAMED:
        return _RENAMED[name]
    for api in (f"{home}.{name}" for home in _HOMES):
        if api in allowed.apis():
            return calls.resolve(api)
    raise Inexpressible(f"the operator {name}")


class PublicCalls(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return public(function)(*args, **(kwargs or {}))


def in_rule_forms(graph: Graph, rules: Rules) -> Graph:
    """The graph with each call respelt so that a rule accepts it, which mutators need."""
    for place in range(len(graph)):
        program = graph.program()
        for node in _spellings(program.nodes[place]):
            nodes = (*program.nodes[:place], node, *program.nodes[place + 1 :])
            respelt = Graph(program._replace(nodes=nodes))
            said = rules.predict(respelt)[place]
            fits = said.verdict == "accepted" and tuple(said.outputs) == node.outputs
            if fits and said.rule is not None and rules[said.rule].grade != "record":
                graph = respelt
                break
    return graph


def _spellings(node: Node) -> Iterator[Node]:
    """The same call, as a function or a method, and with its last arguments packed otherwise."""
    args = node.args
    keywords = {key: each for key, each in node.kwargs.items() if each is not None}
    keywords.pop("pin_memory", None)
    forms = [(args, keywords), (tuple(list(a) if type(a) is tuple else a for a in args), keywords)]
    if list(keywords) in (["dim"], ["dim", "keepdim"], ["dtype"], ["p"]):
        forms.append(((*args, *keywords.values()), {}))
    if len(args) > 2 and all(type(each) is int for each in args[1:]):
        forms.append(((args[0], list(args[1:])), keywords))
    name = node.api.rpartition(".")[2]
    for api in dict.fromkeys([node.api, f"torch.{name}", f"torch.Tensor.{name}"]):
        if api == node.api or (api in allowed.apis() and ".functional." not in node.api):
            yield from (node._replace(api=api, args=args, kwargs=kwargs) for args, kwargs in forms)
