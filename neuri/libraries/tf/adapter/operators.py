"""Groups findings by cause: one name for all versions of an operator, and for shared mistakes."""

import re
from collections.abc import Iterator
from functools import cache
from operator import gt

from neuri.graph.program import Node, Program, Ref

# Each line is an operator and its other names, or its mirror image, which shares its code.
_SYNONYMS = """
    add sub addn
    all any
    argmax argmin
    batchtospace batchtospacend
    compare equal notequal less lessequal greater greaterequal
    cumsum cumprod
    div realdiv
    fft ifft rfft irfft
    lowerbound upperbound
    matmul batchmatmul
    matrixinverse batchmatrixinverse
    max min
    maximum minimum
    real imag
    reciprocal inv
    segment segmentsum segmentprod segmentmax segmentmin segmentmean
    shift leftshift rightshift
    spacetobatch spacetobatchnd
    split splitv
    tensorscatter tensorscatteradd tensorscattersub tensorscattermax tensorscattermin
    unique uniquewithcounts
    unsortedsegment unsortedsegmentsum unsortedsegmentprod unsortedsegmentmax unsortedsegmentmin
    zeroslike oneslike
"""
_CANONICAL = {name: line.split()[0] for line in _SYNONYMS.splitlines() for name in line.split()}
_GROUPS = {
    "plumbing": """broadcastto cast concat expanddims fill identity pack reshape slice snapshot
        split squeeze transpose unpack zeroslike""",
    "arithmetic": """abs add compare cos div exp log maximum mul neg relu rsqrt select sigmoid sin
        sqrt square tanh""",
    "reduction": "mean sum",
}
_FAMILIES = {name: family for family, names in _GROUPS.items() for name in names.split()}


def op_name(api: str) -> str:
    """What TensorFlow's registry and messages call it."""
    return api.rpartition(".")[2]


@cache
def operator(api: str) -> str:
    # `Conv2D` and `Conv3D` are both `conv`, and `GatherV2` is `gather`.
    name = re.sub(r"V\d$|[23]D", "", op_name(api)).lower()
    return _CANONICAL.get(name, name)


def family(api: str) -> str | None:
    return _FAMILIES.get(operator(api))


def stand_ins(node: Node) -> Iterator[Node]:
    """A plain call in place of an unusual one. If the fault stays, that was not its cause."""
    tensors = [each for each in node.kwargs.values() if isinstance(each, Ref)]
    if len(node.outputs) == 1 and tensors and family(node.api) is None:
        yield Node("tf.raw_ops.AddV2", (), {"x": tensors[0], "y": tensors[0]}, (None,))


def shared_cause(program: Program, kind: str, message: str) -> str | None:
    # XLA gives an op that has no rule for a shape such as `f32[<=4]` the bound as the extent.
    if kind == "exception" and re.search(r"[\[,]<=\d+[\],]", message):
        return "a data-dependent extent taken for its bound"
    # The padding then comes out negative, in one routine for all the windowed ops of a rank.
    for node in program.nodes if kind.startswith("wrong") else ():
        steps, window = node.kwargs.get("strides"), node.kwargs.get("ksize")
        is_same = node.kwargs.get("padding") == "SAME"
        if is_same and steps and window and any(map(gt, steps, window)):
            return f"SAME padding, and a stride past a window of rank {len(window)}"
    return None
