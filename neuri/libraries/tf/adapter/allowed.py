"""What a graph may ask of TensorFlow."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from neuri.code.words import Vocabulary
from neuri.graph.program import SCALAR, DType, Name, Node, Program, Source
from neuri.graph.uses import arguments_of
from neuri.libraries.common import control, dtypes
from neuri.libraries.common.allowed import api_refusal, program_refusal
from neuri.libraries.tf.adapter import custom, vocabulary
from neuri.process.watched import watched_files

PREFIX = "tf.raw_ops."
DTYPES = tuple(name for name in dtypes.NAMES if name != "complex32")


class Op(NamedTuple):
    keywords: tuple[str, ...]  # Of its operands, and then of its attributes.
    packing: str  # How it returns its results. `allowed.txt` explains the words.


def apis() -> dict[str, Op]:
    return _apis(watched_files())


@cache
def _apis(watched: tuple[Path, ...]) -> dict[str, Op]:
    text = files("neuri.libraries.tf.data").joinpath("allowed.txt").read_text()
    text += "\n".join(custom.operators(watched).values())
    return {
        PREFIX + op: Op(tuple(keywords.split()), packing)
        for op, keywords, packing in re.findall(r"^(\w+)\((.*)\) ?(.*)$", text, re.MULTILINE)
    }


def refusal(program: Program) -> str | None:
    """Why the program may not run."""
    checks = _source_refusal, node_refusal, control.refusal
    return program_refusal(program, "tf", *checks, code_vocabulary) or _role_refusal(program)


@cache
def code_vocabulary() -> Vocabulary:
    return vocabulary.vocabulary(_apis(()))  # A script loads custom ops only for nodes.


def _role_refusal(program: Program) -> str | None:
    for source in program.sources:
        if source.layout == SCALAR and not (program.code and source.role == "input"):
            return "in TensorFlow a scalar can only be an input of code; use a 0-d tensor"
        if program.code and source.role == "weight" and source.grad:
            return "TensorFlow's code gets gradients only for its inputs"
    if program.code and any(step.name == "train" for step in program.plan):
        return "TensorFlow's code has no step train(); let it update a tf.Variable"
    return None


def _source_refusal(source: Source) -> str | None:
    if source.layout not in (None, SCALAR) or source.strides is not None or source.offset:
        return "TensorFlow has no strides, offsets or layouts"
    if source.storage or source.tensor:
        return "only PyTorch's sources can be shared: remove storage() and tensor()"
    if source.type.dtype not in DTYPES:
        return f"TensorFlow has no dtype {source.type.dtype}"
    return None


def node_refusal(node: Node) -> str | None:
    if problem := api_refusal(node, apis(), is_layer=False):
        return problem
    for leaf in arguments_of(node):
        if isinstance(leaf, Name):
            return f"{node.api}: {leaf.path} is not an allowed constant"
        if isinstance(leaf, DType) and leaf.name not in DTYPES:
            return f"{node.api}: TensorFlow has no dtype {leaf.name}"
    return custom.refusal(node)
