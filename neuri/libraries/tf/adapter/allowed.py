"""What a graph may ask of TensorFlow. A graph file is data, and this is what keeps it so."""

import difflib
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from neuri.graph.program import DType, Name, Node, Program, Source
from neuri.graph.uses import arguments_of
from neuri.libraries.common import control, dtypes, recipes
from neuri.libraries.tf.adapter import custom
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
    if program.library != "tf":
        return f"the graph is for {program.library}, not tf"
    problems = [*map(_source_refusal, program.sources), *map(node_refusal, program.nodes)]
    problems += [control.refusal(mode, control.CONTROL) for mode in program.modes]
    return next(filter(None, problems), None) or recipes.plan_problem(program)


def _source_refusal(source: Source) -> str | None:
    if source.layout or source.strides is not None or source.offset:
        return "TensorFlow has no strides, offsets or layouts"
    if source.type.dtype not in DTYPES:
        return f"TensorFlow has no dtype {source.type.dtype}"
    return recipes.problem(source)


def node_refusal(node: Node) -> str | None:
    api = node.api
    if api not in apis():
        nearest = difflib.get_close_matches(api, apis(), n=1, cutoff=0.9)
        hint = f"; did you mean {nearest[0]}?" if nearest else ""
        return f"{api} is not an allowed tensor operator{hint}"
    if node.layer is not None:
        return f"{api} is not a layer"
    for leaf in arguments_of(node):
        if isinstance(leaf, Name):
            return f"{api}: {leaf.path} is not an allowed constant"
        if isinstance(leaf, DType) and leaf.name not in DTYPES:
            return f"{api}: TensorFlow has no dtype {leaf.name}"
    return custom.refusal(node)
