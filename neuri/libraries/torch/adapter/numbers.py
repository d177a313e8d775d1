"""Python numbers as operands, which compilers fold, and so treat apart from tensors.

The rules give a number few forms and only small values.
"""

import math
from random import Random

from neuri.graph.cut import keep
from neuri.graph.program import Program, Ref
from neuri.graph.uses import tensor_types
from neuri.libraries.common import dtypes
from neuri.libraries.torch.adapter.operators import operator

# The operators that take any number as an operand, with its place.
_ARITHMETIC = ("add", "mul", "div", "floordivide", "remainder", "fmod", "compare")
_PLACES: dict[str, tuple[int, ...]] = dict.fromkeys(_ARITHMETIC, (1,))
_PLACES |= {"clamp": (1, 2), "where": (1, 2), "maskedfill": (2,), "lerp": (2,), "pow": (1,)}
_SMALL = (0, 1, -1, 2, -2, 3, -3, 4, 7, 0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 1.5, -2.5, 0.1, 1e-8)
_LARGE = (127, -128, 255, 2**16, 2**24 + 1, 2**31, -(2**31) - 1, 2**40, 1e10, math.inf, -math.inf)
_LARGE_SHARE = 0.25


def with_a_number(program: Program, random: Random) -> Program:
    """With a number in place of an operand that is a source, or another number. It may not run."""
    places = [
        (index, place)
        for index, node in enumerate(program.nodes)
        for place in _PLACES.get(operator(node.api), ())
        if place < len(node.args) and isinstance(node.args[0], Ref) and "out" not in node.kwargs
        if not isinstance(old := node.args[place], Ref) or old.index < len(program.sources)
    ]
    if not places:
        return program
    index, place = random.choice(places)
    nodes, node = list(program.nodes), program.nodes[index]
    kind = tensor_types(program)[node.args[0].index]
    # PyTorch does not say what becomes of a number that the tensor's dtype cannot hold.
    low, high = dtypes.limits(kind.dtype if kind else "bool")
    is_large = operator(node.api) != "pow" and random.random() < _LARGE_SHARE
    pool = [
        each
        for each in (_LARGE if is_large else _SMALL)
        if low <= each <= high or (math.isinf(each) and kind and "float" in kind.dtype)
    ]
    args = (*node.args[:place], random.choice(pool or [1]), *node.args[place + 1 :])
    nodes[index] = node._replace(args=args, outputs=(None,) * len(node.outputs))
    return keep(program._replace(nodes=tuple(nodes)), range(len(nodes)), ()) or program
