"""The plainest expressions that give a graph's sources exactly their values."""

import math
from collections.abc import Sequence

from neuri.graph.program import SCALAR, Call, Program, Source, TensorType
from neuri.libraries.common import dtypes, recipes
from neuri.libraries.common.short import FEW, LISTED, as_operand, fewest_digits
from neuri.libraries.common.syntax import nested
from neuri.libraries.torch.adapter import kinds, syntax
from neuri.libraries.torch.adapter.emit_sources import source_expression

# A recipe that only a short script has: `torch.randn`, for a source of `Claim.drawn`.
RANDN = "randn"

_INFERRED = ("float32", "int64", "bool", "complex64")  # From Python's numbers.
_CHANNELS_LAST = {(0, 2, 3, 1): "channels_last", (0, 2, 3, 4, 1): "channels_last_3d"}


def own_seed(index: int, source: Source) -> int | None:
    """Inputs are drawn in turn after `torch.manual_seed(0)`. A weight is drawn by itself."""
    return None if source.role == "input" else index + 1


def with_plain_recipes(program: Program, drawn: Sequence[int]) -> Program:
    """Small constants become literals too, so that the model need not keep them."""

    def plain(index: int, source: Source) -> Source:
        if index in drawn:
            return source._replace(recipe=Call(RANDN, (source.type.dtype, own_seed(index, source))))
        is_small = source.role == "const" and 0 < math.prod(source.type.shape) <= LISTED
        return source._replace(recipe=Call("literal", (*_listed(source),))) if is_small else source

    return program._replace(sources=tuple(map(plain, range(len(program.sources)), program.sources)))


def spelt(source: Source) -> str:
    """As `source_expression`, but without a helper wherever PyTorch's own calls do."""
    if source.layout == SCALAR:
        return syntax.value(_listed(source)[0])
    values = _values(source)
    if source.layout:
        return kinds.LAYOUTS[source.layout].format(values)
    placement = recipes.placement(source)
    return _placed(values, source.type, *placement) if placement else values


def cotangent(kind: TensorType) -> str:
    """What the helper of that name gives."""
    count, turn = math.prod(kind.shape), 1 - 0.5j if "complex" in kind.dtype else 1
    if count <= FEW:
        values = tuple((n * 3 % 7 + 1) / 4 * turn for n in range(count))
        return spelt(Source("input", kind, Call("literal", values)))
    made = f"(torch.arange({count}) * 3 % 7 + 1).view({syntax.arguments(kind.shape, {})}) / 4"
    made += " * (1 - 0.5j)" * (turn != 1)
    return made if kind.dtype in _INFERRED else f"{as_operand(made)}.to(torch.{kind.dtype})"


def _values(source: Source) -> str:
    dtype, shape = source.type
    count, extents = math.prod(shape), syntax.arguments(shape, {})
    typed = f", dtype=torch.{dtype}"
    as_float, as_inferred = typed * (dtype != "float32"), typed * (dtype not in _INFERRED)
    if source.recipe.name == RANDN:
        drawn: str = source.recipe.args[0]  # A relation may have widened the source since.
        seed = source.recipe.args[1]
        options = f", dtype=torch.{drawn}" * (drawn != "float32")
        options += "" if seed is None else _generator(seed)
        return f"torch.randn({extents}{options})" + f".to(torch.{dtype})" * (dtype != drawn)
    if not count:
        return f"torch.zeros({extents}{as_float})"
    name, args, kwargs = recipes.helper_call(source)
    if name == "normal" and not dtypes.differentiable(dtype):
        name, args = "integers", (0, 2) if dtype == "bool" else (0 if "u" in dtype else -8, 9)
    if name == "integers" and count > LISTED:
        made = f"torch.randint({syntax.arguments((*args, shape), {})}{_generator(kwargs['seed'])})"
        return made if dtype == "int64" else f"{made}.to(torch.{dtype})"
    if name == "full" and count > 1:
        return f"torch.full({syntax.arguments((shape, *args), {})}{as_inferred})"
    if count > LISTED and name != "literal":
        return source_expression(source._replace(strides=None, offset=0, layout=None))
    values = _listed(source)
    if count > LISTED and (period := _period(values)):
        repeated = f"{syntax.value(values[:period])}{as_inferred}).repeat({-(-count // period)})"
        return f"torch.tensor({repeated}[:{count}]" + f".reshape({extents})" * (len(shape) > 1)
    if len(shape) > 2 or (len(shape) == 2 and shape[0] > 4):
        return f"torch.tensor({syntax.value(values)}{as_inferred}).reshape({extents})"
    return f"torch.tensor({syntax.value(nested(values, shape))}{as_inferred})"


def _period(values: Sequence[complex]) -> int | None:
    """Boundary values come over and over in a large tensor."""
    texts = list(map(repr, values))  # NaN differs from itself.
    return next((n for n in range(1, len(texts) // 2 + 1) if texts[n:] == texts[:-n]), None)


def _generator(seed: int) -> str:
    return f", generator=torch.Generator().manual_seed({seed})"


def _listed(source: Source) -> list[complex]:
    import torch

    from neuri.libraries.torch.adapter.tensors import values_of

    tensor = values_of(source)
    part = tensor.dtype.to_real()

    def stored(value: float) -> float:
        return float(torch.tensor(value, dtype=torch.float64).to(part))

    return [fewest_digits(each, stored) for each in tensor.flatten().tolist()]


def _placed(values: str, kind: TensorType, strides: tuple[int, ...], offset: int) -> str:
    shape = kind.shape
    long = [axis for axis, extent in enumerate(shape) if extent > 1]

    def are(others: Sequence[int]) -> bool:
        return not offset and bool(long) and all(strides[at] == others[at] for at in long)

    for order, name in _CHANNELS_LAST.items():
        if (
            len(order) == len(shape)
            and strides == recipes.dense_strides(shape, order)
            and not offset
        ):
            return f"{values}.to(memory_format=torch.{name})"
    rank, dense = len(shape), recipes.row_major(shape)
    swapped = [*range(rank - 2), rank - 1, rank - 2]
    if rank > 1 and not are(dense) and are(recipes.dense_strides(shape, swapped)):
        return f"{values}.t().contiguous().t()" if rank == 2 else f"{values}.mT.contiguous().mT"
    if rank and (step := strides[-1]) > 1 and are([step * each for each in dense]):
        return f"{values}.repeat_interleave({step}, -1)[{'..., ' * (rank > 1)}::{step}]"
    if 0 in strides or 0 in shape:
        first = [1 if stride == 0 else n for n, stride in zip(shape, strides, strict=True)]
        kept = [a and b for a, b in zip(strides, recipes.row_major(first), strict=True)]
        if 0 not in shape and are(kept):
            cut = ", ".join(":" if stride else ":1" for stride in strides)
            return f"{values}[{cut}].expand({syntax.arguments(shape, {})})"
        return f"strided({values}, {syntax.arguments((strides, offset), {})})"
    size = 1 + offset + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    storage = spelt(Source("input", TensorType(kind.dtype, (size,)), Call("full", (0,))))
    return f"{storage}.as_strided({syntax.arguments((shape, strides, offset), {})}).copy_({values})"
