"""Writes a node with a public API or an operator, where that makes the same op as `tf.raw_ops`."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from neuri.graph.program import Node, TensorType
from neuri.graph.uses import inputs_of
from neuri.libraries.tf.adapter.emit import SYNTAX
from neuri.libraries.tf.adapter.operators import op_name

_TABLE = Path(__file__).parents[1] / "data" / "public.txt"


@cache
def table() -> dict[str, str]:
    lines = (each for each in _TABLE.read_text().splitlines() if not each.startswith("#"))
    return dict(each.split(" ", 1) for each in lines)


def raw_call(node: Node, names: Sequence[str]) -> str:
    return f"{node.api}({SYNTAX.arguments(node.args, node.kwargs, names)})"


def public_call(
    node: Node, names: Sequence[str], types: Sequence[TensorType | None], open_shapes: bool = False
) -> str | None:
    """A public function may skip its op, or add others, so this traces both calls to be sure."""
    call = _spelt(node, names)
    operands = {names[at]: kind for at in inputs_of(node) if (kind := types[at])}
    if call is None or any(types[at] is None for at in inputs_of(node)):
        return None
    made = _traced(call, operands, open_shapes)
    return call if made and made == _traced(raw_call(node, names), operands, open_shapes) else None


def _spelt(node: Node, names: Sequence[str]) -> str | None:
    if node.args or (form := table().get(op_name(node.api))) is None:
        return None
    given = {key: SYNTAX.value(each, names) for key, each in node.kwargs.items()}
    function, _, parameters = form.removesuffix(")").partition("(")
    if not parameters:
        return re.sub(r"\w", lambda name: given.get(name[0], "None"), form)
    parts = []
    for parameter in parameters.split(", "):
        keyword, is_keyword, own = parameter.partition("=")
        if own == "True":
            parts.append(parameter)
        elif is_keyword:
            parts += [f"{keyword}={given[own or keyword]}"] if (own or keyword) in given else []
        elif keyword.startswith("*"):
            parts.append(given.get(keyword[1:], "")[1:-1])
        else:
            parts.append(given.get(keyword, "None"))
    return f"{function}({', '.join(parts)})"


def _traced(call: str, operands: dict[str, TensorType], open_shapes: bool) -> list[Any] | None:
    """How each result is computed, or None if TensorFlow refuses the call."""
    import tensorflow as tf

    from neuri.libraries.tf.adapter.calls import DTYPES

    with tf.Graph().as_default():
        tensors = {
            name: tf.compat.v1.placeholder(
                DTYPES[dtype], [None] * len(shape) if open_shapes else shape, name
            )
            for name, (dtype, shape) in operands.items()
        }
        try:
            results = tf.nest.flatten(eval(call, {"tf": tf}, tensors))
        except (TypeError, ValueError, NotImplementedError, tf.errors.OpError):
            return None
        return [*map(_computation, results)] if all(map(tf.is_tensor, results)) else None


def _computation(tensor: Any) -> Any:
    op = tensor.op
    if op.type == "Placeholder":
        return op.name
    attributes = {key: str(each) for key, each in op.node_def.attr.items()}
    return op.type, tensor.value_index, attributes, [*map(_computation, op.inputs)]
