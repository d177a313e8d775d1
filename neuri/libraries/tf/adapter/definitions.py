"""What TensorFlow's op definitions say. Run as a module, it prints `allowed.txt`."""

import inspect
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from neuri.libraries.tf.adapter.calls import DTYPE_NAMES

_HEADER = """\
# The ops of tf.raw_ops that a graph may call: stateless, numeric, with a CPU kernel.
# Written by: python -m neuri.libraries.tf.adapter.definitions
# After its keywords comes what the op returns, unless that is one tensor: a tuple of so many, a
# `list`, or a `nested` tuple with lists in it."""

# Stateless by their definitions, and yet they read files, call Python, send to a debugger, keep
# queues, write to their inputs or only steer a graph's executor.
_UNFIT = re.compile(
    r"Debug.*|Copy.*|PyFunc.*|ImmutableConst|CheckPinned|Batch|Unbatch.*|Inplace.*|Const|"
    r"Placeholder.*|FakeParam|Enter|Exit|Switch|Merge|NextIteration|LoopCond|ParallelConcat|"
    r"ScatterNdNonAliasingAdd|(De)?[sS]erialize.*Sparse|(Sparse|Ragged)Cross.*|UnicodeScript"
)


class Signature(NamedTuple):
    """An op's definitions of inputs and attributes, by their Python keywords."""

    inputs: dict[str, Any]
    attributes: dict[str, Any]  # Without those that follow from the inputs.
    outputs: list[Any]
    types: dict[str, Any]  # The definition of each attribute that is a dtype, by its own name.


@cache
def signature(op: str) -> Signature:
    definition = op_def_registry.get(op)
    function = inspect.unwrap(getattr(tf.raw_ops, op))
    keywords = [each for each in inspect.getfullargspec(function).args if each != "name"]
    count = len(definition.input_arg)
    by_name = {attribute.name: attribute for attribute in definition.attr}
    implied = {
        name
        for each in definition.input_arg
        for name in (each.type_attr, each.number_attr, each.type_list_attr)
    }
    # Python lists the attributes without a default first, and may have renamed some.
    given = [each for each in definition.attr if each.name not in implied]
    renamed = iter(each for each in given if each.name not in keywords)
    return Signature(
        dict(zip(keywords, definition.input_arg, strict=False)),
        {key: by_name.get(key) or next(renamed) for key in keywords[count:]},
        list(definition.output_arg),
        {name: each for name, each in by_name.items() if each.type == "type"},
    )


def dtypes_of(attribute: Any) -> list[str]:
    """The dtypes that an attribute allows, among those that a graph can name."""
    listed = attribute.allowed_values.list.type
    return [
        name
        for dtype, name in DTYPE_NAMES.items()
        if not listed or dtype.as_datatype_enum in listed
    ]


def fit_ops() -> Iterator[str]:
    """Each op that a graph may call, as a line of `allowed.txt`."""
    for op in sorted(dir(tf.raw_ops)):
        definition = op_def_registry.get(op)
        if definition is not None and not _UNFIT.fullmatch(op) and _is_numeric_function(definition):
            inputs, attributes, outputs, _ = signature(op)
            yield f"{op}({' '.join([*inputs, *attributes])}) {_packing(outputs)}".strip()


def _is_numeric_function(definition: Any) -> bool:
    if definition.is_stateful or definition.HasField("deprecation") or not definition.output_arg:
        return False
    for tensor in (*definition.input_arg, *definition.output_arg):
        if tensor.is_ref or (tensor.type and tf.as_dtype(tensor.type) not in DTYPE_NAMES):
            return False
    for attribute in definition.attr:
        if "func" in attribute.type or (attribute.type == "type" and not dtypes_of(attribute)):
            return False
    registered = kernels.get_registered_kernels_for_op(definition.name).kernel
    return any(kernel.device_type in ("CPU", "DEFAULT") for kernel in registered)


def _packing(outputs: Any) -> str:
    lists = any(each.number_attr or each.type_list_attr for each in outputs)
    if len(outputs) == 1:
        return "list" if lists else ""
    return "nested" if lists else str(len(outputs))


if __name__ == "__main__":
    print(_HEADER, *fit_ops(), sep="\n")
