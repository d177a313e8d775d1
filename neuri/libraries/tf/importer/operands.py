"""Spells an op that TensorFlow ran as a graph's node, in the form that the rules use.

Keywords come in the op's own order, attributes at their defaults are left out, and small integer
operands such as axes and shapes are written as numbers, which lets a rule make them symbols.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from neuri.graph.program import Argument, DType, Node, Ref
from neuri.libraries.common.arrays import Inexpressible, number_of
from neuri.libraries.tf.adapter import allowed
from neuri.libraries.tf.adapter.calls import DTYPE_NAMES
from neuri.libraries.tf.adapter.definitions import signature

# The keywords of integer operands that hold axes, sizes or counts, rather than data.
_STRUCTURAL = re.compile(
    r"axis|(concat_|split_)?dims?|dimension|(\w+_)?(shape|sizes?)|perm|paddings|multiples|begin|"
    r"end|strides|ksize|k|n|depth|shift|crops|size_splits|num(_\w+)?|nbins|fft_length|limit|start|"
    r"delta|seq_len_max|max_(output|total)_size\w*|alg|s[01]|shape\d"
)
_MOST_NUMBERS = 24


def is_structural(op: str, keyword: str, tensor: Any) -> bool:
    if tensor.dtype not in (tf.int32, tf.int64) or np.prod(tensor.shape) > _MOST_NUMBERS:
        return False
    described = signature(op)
    shared = described.inputs[keyword].type_attr
    # Python's numbers become int32, which must not change the dtype of a result.
    if tensor.dtype == tf.int64 and shared and shared in (o.type_attr for o in described.outputs):
        return False
    return bool(_STRUCTURAL.fullmatch(keyword))


def grouped(op: str, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The op's flat inputs by keyword, with a list where it takes one."""
    left: Iterator[Any] = iter(inputs)
    found = {}
    for keyword, described in signature(op).inputs.items():
        if described.number_attr:
            found[keyword] = [next(left) for _ in range(attributes[described.number_attr])]
        else:
            found[keyword] = list(left) if described.type_list_attr else next(left)
    return found


def node_of(
    op: str,
    inputs: Sequence[Any],
    attributes: Mapping[str, Any],
    refer: Callable[[Any], Ref],
    is_fixed: Callable[[Any], bool] = lambda tensor: True,
) -> Node:
    """The node, without outputs. Only a tensor that `is_fixed` may be written as numbers."""
    keywords: dict[str, Argument] = {}
    for keyword, given in grouped(op, inputs, attributes).items():
        if isinstance(given, list):
            keywords[keyword] = [refer(each) for each in given]
        elif is_structural(op, keyword, given) and is_fixed(given):
            keywords[keyword] = given.numpy().tolist()
        else:
            keywords[keyword] = refer(given)
    for keyword, described in signature(op).attributes.items():
        if (given := attributes.get(described.name)) is not None:
            value = _attribute(described.type, given)
            if value != default_of(described):
                keywords[keyword] = value
    return Node(allowed.PREFIX + op, (), keywords, ())


def default_of(described: Any) -> Argument:
    """An attribute's default as an argument; None if it has none that a graph can write."""
    default = described.default_value
    field = default.WhichOneof("value")
    if field == "list":
        listed = default.list
        return _attribute(described.type, [*listed.i, *listed.f, *listed.s, *listed.b])
    if field in (None, "shape", "tensor"):
        return None
    if field == "type" and tf.as_dtype(default.type) not in DTYPE_NAMES:
        return None
    return _attribute(described.type, getattr(default, field))


def _attribute(kind: str, value: Any) -> Argument:
    if kind.startswith("list("):
        return [_attribute(kind[5:-1], each) for each in value]
    match kind:
        case "int":
            return int(value)
        case "float":
            return number_of(np.float32(value))
        case "bool":
            return bool(value)
        case "string":
            return value.decode() if isinstance(value, bytes) else value
        case "shape":
            shape = tf.TensorShape(value)
            return None if shape.rank is None else shape.as_list()
        case "type" if tf.as_dtype(value) in DTYPE_NAMES:
            return DType(DTYPE_NAMES[tf.as_dtype(value)])
    raise Inexpressible(f"an attribute such as {value!r}")
