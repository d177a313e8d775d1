"""Runs one of AOTAutograd's graphs, and lets faults change each ATen operator's result."""

import operator
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from bench.planted.faults import Fault
from bench.planted.log import Log
from bench.planted.tensors import is_dense

Wrong: TypeAlias = torch.Tensor | Sequence[torch.Tensor] | None


class Op:
    """A node that has run. `op["dim"]` is an argument, or None if this overload lacks it."""

    def __init__(self, node: fx.Node, done: dict[fx.Node, "Op"], backward: bool) -> None:
        self.node, self.backward = node, backward
        self.name = _name(node)
        self.result: Any = None
        self._operands = {each: done[each] for each in node.all_input_nodes}

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        schema = self.node.target._schema.arguments
        given = dict(zip((each.name for each in schema), self.node.args, strict=False))
        return {each.name: each.default_value for each in schema} | given | self.node.kwargs

    def evaluated(self, argument: Any) -> Any:
        return fx.node.map_arg(argument, lambda node: self._operands[node].result)

    def __getitem__(self, name: str) -> Any:
        return self.evaluated(self._arguments.get(name))

    @property
    def x(self) -> Any:
        """The first argument."""
        return self.evaluated(self.node.args[0])

    def makers(self, name: str = "self") -> list["Op"]:
        """The nodes that made the tensors of this argument."""
        leaves = tree_leaves(self._arguments.get(name))
        return [self._operands[each] for each in leaves if isinstance(each, fx.Node)]

    def after(self, *names: str, via: str = "self") -> "Op | None":
        """The operator that made this argument, if it has one of these names."""
        return next((each for each in self.makers(via) if each.name in names), None)

    @property
    def parent(self) -> "Op":
        """For a `getitem`, the operator that has several results."""
        return self._operands[self.node.args[0]]

    def is_symbolic(self, dim: int) -> bool:
        """Whether the result was compiled for any extent of this axis."""
        return not isinstance(self.node.meta["val"].shape[dim], int)

    def redo(self, **changes: Any) -> Any:
        """The result with some arguments changed. `x` names the first."""
        arguments = {name: self[name] for name in self._arguments}
        if "x" in changes:
            changes[next(iter(arguments))] = changes.pop("x")
        arguments |= changes
        schema = self.node.target._schema.arguments
        positional = [arguments.pop(each.name) for each in schema if not each.kwarg_only]
        return self.node.target(*positional, **arguments)


class Runner:
    def __init__(
        self, module: fx.GraphModule, _: Any, *, faults: list[Fault], log: Log, backward: bool
    ) -> None:
        self._boxed_call = True  # AOTAutograd then passes one list.
        self._module, self._log, self._backward = module, log, backward
        self._faults = {
            node: [each for each in faults if each.looks_at("operator", _name(node))]
            for node in module.graph.nodes
        }

    def __call__(self, inputs: list[Any]) -> Any:
        given = iter(list(inputs))
        inputs.clear()
        done: dict[fx.Node, Op] = {}
        for node, faults in self._faults.items():
            done[node] = op = Op(node, done, self._backward)
            args, kwargs = op.evaluated((node.args, node.kwargs))
            match node.op:
                case "placeholder":
                    op.result = next(given)
                case "get_attr":
                    op.result = operator.attrgetter(node.target)(self._module)
                case "output":
                    op.result = args[0]
                case _:
                    op.result = node.target(*args, **kwargs)
            if faults and all(map(is_dense, _tensors((args, kwargs, op.result)))):
                self._spoil(op, faults)
        return op.result

    def _spoil(self, op: Op, faults: list[Fault]) -> None:
        for fault in faults:
            if (wrong := self._log.attempt(fault, partial(_wrong_result, fault, op))) is not None:
                self._log.note("reached", fault.label)
                op.result = wrong


def _name(node: fx.Node) -> str:
    if isinstance(node.target, torch._ops.OpOverload):
        return node.target.overloadpacket.__name__
    return "getitem" if node.target is operator.getitem else ""


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)]


def _wrong_result(fault: Fault, op: Op) -> Wrong:
    wrong = fault.hook(op)
    if wrong is None:
        return None
    if isinstance(op.result, torch.Tensor):
        return _laid_out(wrong, op.result)
    return [_laid_out(*pair) for pair in zip(wrong, op.result, strict=True)]


def _laid_out(wrong: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """Later views were compiled for the right result's dtype and strides."""
    if 0 in right.stride():  # Its elements may overlap.
        return torch.empty_like(right).copy_(wrong)
    return right.new_empty_strided(right.shape, right.stride()).copy_(wrong)
