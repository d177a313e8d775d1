"""Gives positional arguments their names, since `ceil_mode=True` says more than `True`."""

import inspect

import torch

from neuri.graph.program import Node, Program
from neuri.graph.uses import tensors_in
from neuri.libraries.torch.adapter.calls import resolve


def with_keywords(program: Program) -> Program:
    """The result may not run, as a function need not have the names of its ATen operator."""
    return program._replace(nodes=tuple(map(_named, program.nodes)))


def _named(node: Node) -> Node:
    """A call's first number or list stays, as in `softmax(x, 1)`, and so do all its tensors."""
    first = max((at + 1 for at, each in enumerate(node.args) if tensors_in(each)), default=0)
    rest = node.args[first:]
    if node.layer or node.api.endswith("__") or not (len(rest) > 2 or bool in map(type, rest)):
        return node
    first += type(rest[0]) is not bool
    spellings = {tuple(names[first : len(node.args)]) for names in _parameters(node.api)}
    fitting = [each for each in spellings if len(each) == len(node.args) - first]
    if len(fitting) != 1:
        return node
    named = dict(zip(fitting[0], node.args[first:], strict=True))
    return node._replace(args=node.args[:first], kwargs=named | node.kwargs)


def _parameters(api: str) -> list[list[str]]:
    """The names of the positional ones, for each overload."""
    function = resolve(api)
    if inspect.isfunction(function):
        found = inspect.signature(function).parameters.values()
        if names := [each.name for each in found if each.kind is each.POSITIONAL_OR_KEYWORD]:
            return [names]
    operator = getattr(torch.ops.aten, api.rpartition(".")[2], None)
    schemas = (getattr(operator, each)._schema for each in operator.overloads()) if operator else ()
    return [[x.name for x in schema.arguments if not x.kwarg_only] for schema in schemas]
