"""TensorFlow's custom ops, which `--watch` adds to `tf.raw_ops` and to the allow-list."""

from typing import Any

from neuri.graph.program import Program
from neuri.libraries.common.custom import CustomOperators
from neuri.libraries.tf.adapter.startup import import_tensorflow


def _load(tensorflow: Any, file: str) -> list[str]:
    library = tensorflow.load_op_library(file)
    ops = [op for op in dir(library) if op[0].isupper() and not hasattr(tensorflow.raw_ops, op)]
    for op in ops:
        setattr(tensorflow.raw_ops, op, getattr(library, op))
    return ops


def _list_operators(file: str) -> dict[str, str]:
    """The file's ops that meet the conditions of `allowed.txt`, each with its line for that."""
    added = _load(import_tensorflow(), file)
    from neuri.libraries.tf.adapter.definitions import fit_ops

    lines = {line.partition("(")[0]: line for line in fit_ops()}
    return {f"tf.raw_ops.{op}": lines[op] for op in added if op in lines}


_CUSTOM = CustomOperators("TensorFlow", ("libtensorflow_framework",), _list_operators)
operators, refusal = _CUSTOM.operators, _CUSTOM.refusal


def load(tensorflow: Any) -> None:
    for file in _CUSTOM.files():
        _load(tensorflow, file)


def loading_statements(program: Program) -> list[str]:
    return [
        f"{api} = tf.load_op_library({file!r}).{api.rpartition('.')[2]}"
        for file, apis in _CUSTOM.files(program).items()
        for api in apis
    ]
