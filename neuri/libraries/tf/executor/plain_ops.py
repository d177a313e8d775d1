"""A graph with common ops in place of rare ones, for triage to try. Its results may differ."""

# The arguments are tensors, or an op's attributes.
# mypy: disable-error-code="no-untyped-def, no-untyped-call"

import re
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from neuri.graph.program import Call, Node, Program, Ref, Source, TensorType
from neuri.graph.uses import tensor_types, with_source
from neuri.libraries.tf.adapter import allowed
from neuri.libraries.tf.adapter.operators import op_name
from neuri.libraries.tf.adapter.parameters import parameters_of
from neuri.libraries.tf.relations.ways import spellings

# The keywords of a gradient op that hold the forward op's operand, or the shape of that.
_OPERANDS = ("orig_input", "features", "original_image", "input_image", "outputs", "y")
_SHAPES = ("orig_input_shape", "input_sizes")
_INCOMING = ("grad", "grads", "gradients", "dy", "out_backprop", "input_grads")


def _bias_add(value, bias, data_format="NHWC"):
    """Converters make the channels last first."""
    rank = len(value.shape)
    if data_format == "NHWC" or rank < 3:
        return tf.nn.bias_add(value, bias)
    last = tf.transpose(value, [0, *range(2, rank), 1])
    return tf.transpose(tf.nn.bias_add(last, bias), [0, rank - 1, *range(1, rank - 1)])


_GRADIENTS: dict[str, Callable[..., Any]] = {
    "TanhGrad": lambda y, dy: dy * (1 - tf.square(y)),
    "SigmoidGrad": lambda y, dy: dy * y * (1 - y),
    "SqrtGrad": lambda y, dy: dy / (2 * y),
    "RsqrtGrad": lambda y, dy: -0.5 * dy * y * y * y,
    "ReciprocalGrad": lambda y, dy: -dy * tf.square(y),
    "InvGrad": lambda y, dy: -dy * tf.square(y),
}


def definitions(program: Program, is_common: Callable[[str], bool]) -> dict[str, Any]:
    """For `spellings.respelt`: those of the program's rare ops."""
    known = vars(spellings) | _GRADIENTS
    rare = {op_name(node.api) for node in program.nodes if not is_common(node.api)}
    found = {name: known[name] for name in rare if name in known}
    return found and found | {"BiasAdd": _bias_add}


def with_recipes_of(original: Program, recorded: Program) -> Program:
    """A recording lists the model's arguments first, with their values as literals."""
    arguments = [original.sources[each] for each in parameters_of(original).sources]
    sources = (*arguments, *recorded.sources[len(arguments) :])
    return recorded._replace(sources=sources, plan=original.plan)


def with_backward_pass(program: Program) -> Iterator[Program]:
    """For a program of one gradient op, its forward op, differentiated."""
    if len(program.nodes) != 1 or program.modes:
        return
    [node], api = program.nodes, program.nodes[0].api
    forward = re.sub(r"(Grad|BackpropInput)(V\d)?$", "", api)
    if forward == api or forward not in allowed.apis():
        return
    first, *keywords = allowed.apis()[forward].keywords
    kwargs = {key: node.kwargs[key] for key in keywords if key in node.kwargs}
    types = tensor_types(program)
    incoming = next((node.kwargs[key] for key in _INCOMING if key in node.kwargs), None)
    if not isinstance(incoming, Ref) or (gradient := types[incoming.index]) is None:
        return
    given = next((node.kwargs[key] for key in (*_OPERANDS, *_SHAPES) if key in node.kwargs), None)
    if isinstance(given, list):
        operand = TensorType(gradient.dtype, tuple(given))
    elif isinstance(given, Ref) and (kind := types[given.index]):
        operand = kind
    else:
        return
    if "size" in keywords:
        kwargs["size"] = list(gradient.shape[1:3])
    count = len(program.sources)
    program = with_source(program, Source("input", operand, Call("normal"), grad=True))
    call = node._replace(api=forward, kwargs={first: Ref(count), **kwargs}, outputs=(None,))
    # The product gives the backward pass the gradient that the op was given.
    product = Node(allowed.PREFIX + "Mul", (), {"x": Ref(count + 1), "y": incoming}, (None,))
    yield program._replace(nodes=(call, product), returns=(count + 2,), plan=(Call("backward"),))
