"""Groups findings by cause: one name for all versions of an operator."""

import re
from collections.abc import Iterator
from functools import cache

from neuri.graph.program import Node, Ref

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
