"""Tells which of a graph's nodes an error is about, so that a pack is split there."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from tensorflow.lite.python import convert
from tensorflow.python.framework import kernels, op_def_registry

from neuri.graph.program import Node, Program, Ref
from neuri.graph.uses import inputs_of, tensor_types
from neuri.libraries.tf.adapter.calls import DTYPES
from neuri.libraries.tf.adapter.operators import op_name
from neuri.libraries.tf.adapter.parameters import parameters_of


def named(program: Program, names: Iterable[str]) -> frozenset[int]:
    """The nodes that made these ops of the traced model, such as `Sum_1` or `Sum_1/axis`.

    TensorFlow calls the first op of a type `Sum`, and the second `Sum_1`.
    """
    scopes = {each.partition("/")[0] for each in names}
    counts: Counter[str] = Counter()
    found = set()
    for index, node in enumerate(program.nodes):
        op = op_name(node.api)
        if (f"{op}_{counts[op]}" if counts[op] else op) in scopes:
            found.add(index)
        counts[op] += 1
    return frozenset(found)


def without_tflite_inputs(program: Program) -> frozenset[int]:
    """The nodes that read an argument of a dtype which the TFLite converter does not take."""
    arguments = parameters_of(program).sources
    refused = {n for n in arguments if not _is_tflite_input(program.sources[n].type.dtype)}
    return frozenset(n for n, node in enumerate(program.nodes) if refused & {*inputs_of(node)})


@cache
def _is_tflite_input(dtype: str) -> bool:
    try:
        convert.convert_tensor_tf_type_to_tflite_type(DTYPES[dtype])
    except ValueError:
        return False
    return True


@contextmanager
def noting_tflite_op(interpreter: Any) -> Iterator[None]:
    """The interpreter's errors give an op's number. This adds the names that it was made from."""
    try:
        yield
    except RuntimeError as error:
        native = interpreter._interpreter
        number = re.search(r"Node number (\d+)", str(error))
        if number and int(number[1]) < native.NumNodes():
            for tensor in native.NodeOutputs(int(number[1]))[:1]:
                for name in native.TensorName(tensor, 0).split(";"):
                    error.add_note(name)
        raise


def without_xla_kernel(program: Program) -> frozenset[int]:
    """XLA names only the first such node, and only once the model has been traced."""
    if not xla_kernels.__wrapped__("Tanh"):  # The first compile of a process registers them all.
        return frozenset()
    types = tensor_types(program)

    def has_kernel(node: Node) -> bool:
        given = {
            attribute: DTYPES[kind.dtype].as_datatype_enum
            for operand, attribute in _type_attributes(op_name(node.api)).items()
            if isinstance(value := node.kwargs.get(operand), Ref) and (kind := types[value.index])
        }
        return any(
            all(dtype in kernel.get(attribute, [dtype]) for attribute, dtype in given.items())
            for kernel in xla_kernels(op_name(node.api))
        )

    return frozenset(index for index, node in enumerate(program.nodes) if not has_kernel(node))


@cache
def xla_kernels(op: str) -> list[dict[str, list[int]]]:
    """For each kernel, the dtypes that each of the op's attributes may have."""
    return [
        {each.name: list(each.allowed_values.list.type) for each in kernel.constraint}
        for kernel in kernels.get_registered_kernels_for_op(op).kernel
        if kernel.device_type == "XLA_CPU_JIT"
    ]


@cache
def _type_attributes(op: str) -> dict[str, str]:
    return {each.name: each.type_attr for each in op_def_registry.get(op).input_arg}
