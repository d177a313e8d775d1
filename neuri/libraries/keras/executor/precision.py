"""A program in float64."""

from neuri.graph.program import Argument, DType, Node, Program, TensorType
from neuri.graph.uses import mapped


def widened(program: Program) -> Program:
    sources = [each._replace(type=_type(each.type)) for each in program.sources]
    return program._replace(sources=tuple(sources), nodes=tuple(map(_node, program.nodes)))


def _node(node: Node) -> Node:
    layer = node.layer and node.layer._replace(kwargs=mapped(node.layer.kwargs, _argument))
    outputs = tuple(kind and _type(kind) for kind in node.outputs)
    args, kwargs = mapped((node.args, node.kwargs), _argument)
    return Node(node.api, args, kwargs, outputs, layer)


def _argument(argument: Argument) -> Argument:
    return DType(_dtype(argument.name)) if isinstance(argument, DType) else argument


def _type(kind: TensorType) -> TensorType:
    return kind._replace(dtype=_dtype(kind.dtype))


def _dtype(name: str) -> str:
    return "float64" if "float" in name else name
