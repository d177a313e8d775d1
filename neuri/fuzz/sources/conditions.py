"""The conditions that a graph's calls meet: kinds of argument, dtype, layout and shape."""

import math
from collections.abc import Iterator, Sequence

from neuri.fuzz.heuristics.covering import Conditions
from neuri.graph.program import Argument, DType, Name, Node, Program, Ref, Source, TensorType
from neuri.graph.uses import inputs_of, producers, tensor_types
from neuri.libraries.common.library import Library

_VECTOR = 16  # Elements.
_DTYPES = {"uint8": "8-bit", "int8": "8-bit", "int16": "int", "int32": "int", "int64": "int64"}
_DTYPES |= {"float16": "16-bit", "bfloat16": "16-bit", "complex128": "complex64"}


def of_calls(program: Program, library: Library) -> list[Conditions]:
    types = tensor_types(program)
    return [_of_call(node, program, types, library) for node in program.nodes]


def of_pairs(program: Program, library: Library) -> list[Conditions]:
    """Of each call with one that reads its result. A rewrite looks at the arguments of both."""
    calls, makers, types = of_calls(program, library), producers(program), tensor_types(program)
    pairs = []
    for second, node in zip(calls, program.nodes, strict=True):
        for tensor in inputs_of(node):
            if (index := makers[tensor]) is None:
                continue
            first, before = calls[index], program.nodes[index]
            marks = [*(f"first {each}" for each in first.settings), *second.settings]
            restores = node.outputs[:1] == tuple(types[each] for each in inputs_of(before)[:1])
            subject = f"{library.operator(before.api)} then {library.operator(node.api)}"
            pairs.append(Conditions(subject, (f"restores={restores}",), tuple(marks)))
    return pairs


def _of_call(
    node: Node, program: Program, types: Sequence[TensorType | None], library: Library
) -> Conditions:
    subject, read = library.operator(node.api), inputs_of(node)
    known = [kind for each in read if (kind := types[each])]
    first = known[0] if known else TensorType("", ())
    if all(each and 0 in each.shape for each in node.outputs):  # No value can be wrong.
        return Conditions(subject, (), ("empty result",))
    arguments = [*enumerate(node.args), *node.kwargs.items()]
    if layer := node.layer:
        arguments += [*enumerate(layer.args, len(node.args)), *layer.kwargs.items()]
    # Only the first dozen count, so flags come before numbers, and those before lists.
    arguments.sort(key=lambda x: (isinstance(x[1], list | tuple), type(x[1]) in (int, float)))
    settings = ["gradient"] * any(step.name != "forward" for step in program.plan)
    settings += _of_shapes(known, read)
    settings += [f"{key}={x}" for key, each in arguments for x in _of_argument(each, first.shape)]
    operands = {_dtype(first.dtype), *(f"and {_dtype(x.dtype)}" for x in known if x[0] != first[0])}
    operands.add(library.plain_spelling(node.api))
    operands.update(_of_extents(first.shape))
    for place, tensor in enumerate(read[:2]):
        if tensor < len(program.sources):
            operands.add(f"{place} {_layout(program.sources[tensor])}")
    return Conditions(subject, tuple(dict.fromkeys(settings)), tuple(sorted(operands)))


def _dtype(name: str) -> str:
    return _DTYPES.get(name, name)


def _of_argument(value: Argument, shape: Sequence[int]) -> Iterator[str]:
    if isinstance(value, Ref):
        return
    if isinstance(value, slice):
        for part in "start", "stop", "step":
            if (number := getattr(value, part)) is not None:
                yield from (f"{part} {each}" for each in _of_argument(number, ()))
    elif isinstance(value, list | tuple):
        yield f"{min(len(value), 3)} items"
        yield from sorted({mark for each in value for mark in _of_argument(each, ())})
        if len(value) > 1 and all(type(each) is int for each in value):
            order = "rising" if sorted(value) == list(value) else "unsorted"
            yield "equal" if len(set(value)) == 1 else order
    elif type(value) in (int, float):
        yield _of_number(value)
        if type(value) is int and len(shape) > 1 and -len(shape) <= value < len(shape):
            axis = value % len(shape)  # If it is one.
            yield "last axis" if axis == len(shape) - 1 else "inner axis" if axis else "first axis"
    else:
        yield _dtype(value.name) if isinstance(value, DType) else _of_name(value)


def _of_name(value: Argument) -> str:
    return value.path if isinstance(value, Name) else str(value)


def _of_number(value: float) -> str:
    if value in (-1, 0, 1) or not math.isfinite(value):
        return f"{value:g}"
    size = "huge" if abs(value) >= 2**31 else "fraction" if value % 1 else type(value).__name__
    return f"-{size}" if value < 0 else size


def _of_shapes(types: Sequence[TensorType], read: Sequence[int]) -> Iterator[str]:
    """How the other operands stand to the first."""
    if len(set(read)) < len(read):
        yield "one tensor twice"
    for place, other in enumerate(types[1:3], 1):
        small, large = sorted((other.shape, types[0].shape), key=math.prod)
        if small == large:
            yield f"{place} alike"
        elif math.prod(small) == 1:
            yield f"{place} or 0 has one element"
        elif all(n in (1, m) for n, m in zip(small[::-1], large[::-1], strict=False)):
            yield f"{place} or 0 is a {'column' if small[-1:] == (1,) else 'row'}"


def _of_extents(shape: Sequence[int]) -> Iterator[str]:
    if 0 in shape or math.prod(shape) == 1:
        yield "empty" if 0 in shape else "one element" if shape else "0-d"
        return
    if 1 in shape:
        yield "an extent of 1"
    if len(shape) > 1:
        yield "tall" if shape[-2] > shape[-1] else "wide" if shape[-2] < shape[-1] else "square"
    yield "odd rows" if shape[-1] % 2 else "even rows"
    if (last := shape[-1]) >= _VECTOR:
        length = "long" if last > 4 * _VECTOR else "short"
        yield f"{length} rows {'with a tail' if last % _VECTOR else 'of vectors'}"


def _layout(source: Source) -> str:
    if not (strides := source.strides):
        return "offset" if source.offset else "contiguous"
    if 0 in strides:
        return "expanded"
    if list(strides) == sorted(strides, reverse=True):
        return "gapped"
    return "channels last" if len(strides) > 3 and strides[1] == 1 else "permuted"
