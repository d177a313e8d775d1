"""The ops, and the elements of them, for which TensorFlow promises no particular result.

Those whose results still obey a law are in `laws`.
"""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf
from ml_dtypes import finfo

from neuri.libraries.common.taint import Reason, Taint, out_of_range, output_codes
from neuri.libraries.tf.audit import flow, kinds
from neuri.libraries.tf.audit.intercept import Op, doubles, is_inexact, tensor_like
from neuri.stages.observation import Array

# By a tensor's id, the op that made it, and the tensor.
Makers: TypeAlias = dict[int, tuple[Op, Any]]

_INTEGER_ARITHMETIC = kinds.names("""
    Abs Add AddN BatchMatMul BiasAdd Conv Conv2D Cross Cumprod Cumsum Div Einsum EuclideanNorm
    MatMul Mean Mul Neg Pow Prod ScatterNd SegmentMean SegmentProd SegmentSum Square
    SquaredDifference Sub Sum TensorScatterAdd TensorScatterSub UnsortedSegmentProd
    UnsortedSegmentSum
""")
# Flushing an operand to 0 changes their result by no more than that operand.
_ADDITIONS = kinds.names("Add AddN BiasAdd Mean Sub Sum")
# The outputs that are defined up to a sign, a phase or an order.
_FACTORS = {"Eig": (0, 1), "Qr": (0, 1), "SelfAdjointEig": (1,), "Svd": (1, 2)}
# A result within this factor of its dtype's largest value counts as near overflow.
_HEADROOM = 16
# The outputs in which a kernel leaves whatever its gradient's kernel needs.
_SCRATCH = {"FusedBatchNorm": (3, 4, 5), "FusedBatchNormGrad": (3, 4)}
# They pick among equal scores, in ways that no law of ours follows.
_PICKS = re.compile(r"Dilation2DBackprop|InTopK|.*NonMaxSuppression")
# For a gradient op, the place of the operand that must be its forward op's result. Some kernels
# read that operand and others compute it again, so they disagree on any other value.
_FORWARD_RESULTS = {
    "FusedBatchNormGrad": (3, "FusedBatchNorm"),
    "LRNGrad": (2, "LRN"),
    "MaxPool3DGrad": (1, "MaxPool3D"),
    "MaxPool3DGradGrad": (1, "MaxPool3D"),
    "MaxPoolGrad": (1, "MaxPool"),
    "MaxPoolGradGrad": (1, "MaxPool"),
}
_OF_COLOURS = kinds.names("AdjustHue AdjustSaturation HSVToRGB RGBToHSV")
_OF_POSITIVE_NUMBERS = kinds.names(
    "Betainc Igamma IgammaGradA Igammac Polygamma RandomGammaGrad Zeta"
)
# Other ops require the indices of a sparse tensor to be in row-major order.
_IN_ANY_ORDER = kinds.names("""
    SparseFillEmptyRows SparseReorder SparseReshape SparseTensorDenseAdd SparseTensorDenseMatMul
    SparseToDense
""")


def before(op: Op, makers: Makers) -> list[Taint]:
    """What the operands alone tell."""
    found = [*_domains(op), *_sparse_operands(op), *_special_operands(op)]
    # In inference, the batch norm's gradient takes any mean and variance.
    if op.name in _FORWARD_RESULTS and op["is_training"] is not False:
        place, forward = _FORWARD_RESULTS[op.name]
        maker = makers.get(id(op.inputs[place]))
        found.append(Taint(Reason.DOMAIN, not (maker and _belongs_to(op, maker[0], forward))))
    return [taint for taint in found if np.any(taint.elements)]


def after(op: Op, outputs: list[Any]) -> list[Taint]:
    return [taint for rule in _RULES for taint in rule(op, outputs) if np.any(taint.elements)]


def lawless(op: Op) -> list[Taint]:
    """For an op that has a law, but none that fits this call."""
    if kinds.RANDOM.search(op.name):
        return [Taint(Reason.RANDOM)]
    return [Taint(Reason.SIGN, output=output) for output in _FACTORS.get(op.name, ())]


def _belongs_to(gradient: Op, maker: Op, forward: str) -> bool:
    shared = gradient.attributes.keys() & maker.attributes.keys() - {"explicit_paddings"}
    alike = all(_text(gradient[each]) == _text(maker[each]) for each in shared)
    return maker.name == forward and alike and any(maker.inputs[0] is x for x in gradient.inputs)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    return value.decode() if isinstance(value, bytes) else str(value)


def _unspecified(op: Op, outputs: list[Any]) -> Iterator[Taint]:
    if op.name == "NonMaxSuppression" and op["pad_to_max_output_size"]:
        padding = np.arange(outputs[0].shape[0]) >= int(outputs[-1])
        for output in range(len(outputs) - 1):
            yield Taint(Reason.UNINITIALISED, padding, output)
    if op.name == "ExtractGlimpse" and _text(op["noise"]) != "zero":
        yield Taint(Reason.RANDOM)
    if op.name == "Lu" and op.inputs[0].dtype.is_complex:  # Pivots go by one norm or another.
        yield Taint(Reason.TIES)
    if op.name == "BlockLSTM":  # Past the last step, it fills only the cells and the outputs.
        late = np.arange(outputs[0].shape[0])[:, None, None] >= int(op.inputs[0])
        yield from (Taint(Reason.UNINITIALISED, late, output) for output in (0, 2, 3, 4, 5))
    if op.name == "Empty" and not op["init"]:
        yield Taint(Reason.UNINITIALISED)
    if op["compute_uv"] is False or op["compute_v"] is False:
        yield from (Taint(Reason.SCRATCH, output=output) for output in range(1, len(outputs)))
    for output in _SCRATCH.get(op.name, ()):
        yield Taint(Reason.SCRATCH, output=output)
    if op.name == "FusedBatchNorm" and op["is_training"] is False:
        yield from (Taint(Reason.SCRATCH, output=output) for output in (1, 2))


def _ties(op: Op, outputs: list[Any]) -> Iterator[Taint]:
    if op.name == "ApproxTopK":
        yield Taint(Reason.TIES)
    elif _PICKS.match(op.name):
        scores = op.inputs[1 if "NonMaxSuppression" in op.name else 0]
        yield Taint(Reason.TIES, _repeated(doubles(scores)).size > 0)
    elif op.name == "MaxPoolWithArgmax":
        yield Taint(Reason.TIES, np.isin(doubles(outputs[0]), _repeated(doubles(op.inputs[0]))), 1)
    elif op.name in _FORWARD_RESULTS and op.name.startswith("MaxPool"):
        # Only an element that equals another, and is some window's maximum, can be tied.
        values, maxima = map(doubles, op.inputs[:2])
        tied = np.intersect1d(_repeated(values), maxima)
        yield Taint(Reason.TIES, np.isin(maxima if "GradGrad" in op.name else values, tied), 0)


def _indices(op: Op, outputs: list[Any]) -> Iterator[Taint]:
    if op.name == "SparseToDense":
        indices = np.atleast_1d(op.inputs[0].numpy())
        rows = indices.reshape(-1, indices.shape[-1] if indices.ndim > 1 and indices.size else 1)
        yield Taint(Reason.DUPLICATES, len(np.unique(rows, axis=0)) < len(rows) or not len(rows))
    elif op.name == "TensorScatterUpdate":  # An index with no parts names the whole tensor.
        yield Taint(Reason.DUPLICATES, 0 in op.inputs[1].shape)
    elif op.name.endswith("DynamicStitch"):
        indices = np.concatenate([np.ravel(each.numpy()) for each in op.inputs[: op["N"]]])
        gaps = ~np.isin(np.arange(outputs[0].shape[0]), indices)
        yield Taint(Reason.UNINITIALISED, gaps.reshape(-1, *[1] * (outputs[0].ndim - 1)), 0)
    elif op.name == "InTopK":
        targets = doubles(op.inputs[1])
        yield Taint(Reason.OUTSIDE, (targets < 0) | (targets >= op.inputs[0].shape[1]), 0)
    elif op.name in ("LowerBound", "UpperBound"):
        yield Taint(Reason.UNSORTED, not (np.diff(doubles(op.inputs[0])) >= 0).all())
    if op.ignores_bad_indices:
        yield Taint(Reason.OUTSIDE)


def _domains(op: Op) -> Iterator[Taint]:
    if op.name.endswith("Grad") and op.name in kinds.ELEMENTWISE:  # Kernels only count elements.
        yield Taint(Reason.TOLERATED, len({tuple(each.shape) for each in op.inputs}) > 1)
    if op.name in _OF_POSITIVE_NUMBERS:
        yield from (Taint(Reason.DOMAIN, doubles(x) <= 0) for x in op.inputs)
    elif op.name in ("Cholesky", "SelfAdjointEig"):
        values = doubles(op.inputs[0])
        yield Taint(Reason.DOMAIN, not np.allclose(values, values.swapaxes(-1, -2).conj()))
    elif op.name == "MatrixTriangularSolve":  # The matrix must be invertible.
        yield Taint(Reason.DOMAIN, not doubles(op.inputs[0]).diagonal(0, -2, -1).all())
    elif op.name in _OF_COLOURS:
        colours = doubles(op.inputs[0])
        yield Taint(Reason.DOMAIN, (colours < 0) | (colours > 1), operand=0)
        yield Taint(Reason.DOMAIN, op.name == "AdjustHue" and abs(doubles(op.inputs[1])) > 1)
    elif op.name == "SoftmaxCrossEntropyWithLogits":  # Each row must be a distribution.
        labels = np.atleast_1d(doubles(op.inputs[1]))
        yield Taint(Reason.DOMAIN, not np.allclose(labels.sum(-1), 1, atol=0.05))
    elif op.name in ("LRN", "LRNGrad"):  # The base of its power must be positive.
        yield Taint(Reason.DOMAIN, (op["alpha"] or 0) < 0 or (op["bias"] or 0) < 0)
    elif op.name == "Mean":
        yield Taint(Reason.DOMAIN, 0 in op.inputs[0].shape)
    elif op.name == "SqrtGrad":
        yield Taint(Reason.DOMAIN, doubles(op.inputs[0]) == 0)
    elif op.name == "ClipByValue":
        # Complex numbers have no order: eager clips each part, and XLA the pair.
        yield Taint(Reason.DOMAIN, op.inputs[0].dtype.is_complex)


def _sparse_operands(op: Op) -> Iterator[Taint]:
    """Few kernels check that a sparse tensor's indices are distinct, in order and in range."""
    if "Sparse" not in op.name:
        return
    for name, tensors in op.operands.items():
        if not name.endswith("indices"):
            continue
        names = (name.removesuffix("indices") + end for end in ("shape", "shapes", "dense_shape"))
        shapes = next((op.operands[each] for each in names if each in op.operands), [])
        for indices, shape in zip_longest(tensors, shapes):
            if indices.ndim == 2:  # A vector of indices picks the rows of a dense tensor.
                yield Taint(Reason.DOMAIN, _is_malformed(op, indices.numpy(), shape))


def _is_malformed(op: Op, indices: Array, shape: Any) -> bool:
    if shape is not None and (shape.shape != indices.shape[1:] or (indices >= shape.numpy()).any()):
        return True
    rows = [tuple(row) for row in indices.tolist()]
    unordered = op.name not in _IN_ANY_ORDER and rows != sorted(rows)
    return unordered or len(set(rows)) < len(rows) or bool((indices < 0).any())


def _singular(op: Op, outputs: list[Any]) -> Iterator[Taint]:
    """A determinant that is zero within rounding may come out as zero, whose log is infinite."""
    if op.name == "LogMatrixDeterminant" and 0 not in op.inputs[0].shape:
        matrices = doubles(op.inputs[0])
        # The scale of a column has no effect on the relative error.
        scaled = np.nan_to_num(matrices / np.abs(matrices).max(-2, keepdims=True))
        sizes = np.linalg.svd(scaled, compute_uv=False)
        epsilon = float(finfo(outputs[1].dtype.as_numpy_dtype).eps)
        yield Taint(Reason.NOT_FINITE, sizes[..., -1] <= epsilon * sizes[..., 0], 1)


def _spectra(op: Op, outputs: list[Any]) -> Iterator[Taint]:
    """The operand has to be half of a Hermitian spectrum: that of the result."""
    if op.name.startswith("IRFFT") and 0 not in outputs[0].shape:
        given, axes = doubles(op.inputs[0]), tuple(range(-op.inputs[1].shape[0], 0))
        again = np.fft.rfftn(doubles(outputs[0]), axes=axes)
        limit = 1e-5 * np.abs(given).max(initial=0)
        same = again.shape == given.shape and np.allclose(again, given, rtol=0, atol=limit)
        yield Taint(Reason.DOMAIN, not same and (op.name != "IRFFT" or bool(given.imag.any())))


def _special_operands(op: Op) -> Iterator[Taint]:
    """XLA's minimum and maximum may drop a NaN, and both XLA and TFLite flush to 0."""
    if op.name in kinds.MOVES and op.name != "Bitcast":
        return
    for place, tensor in enumerate(op.inputs):
        if not is_inexact(tensor):
            continue
        values, limits = doubles(tensor), finfo(tensor.dtype.as_numpy_dtype)
        size = np.abs(values)
        settled = op.name.endswith("Softmax") & (values.real < 0)  # Attention masks must work.
        if _is_ieee(op):
            settled = np.isinf(values) | ((size > 1) & (op.name in kinds.EXACT))
        elif has_limits(op):
            settled = np.isinf(values)
        yield Taint(Reason.NOT_FINITE, ~np.isfinite(values) & ~settled, operand=place)
        # An algorithm may square its operands, or add them up in any order.
        largest = float(np.finfo(np.float64 if limits.bits == 64 else np.float32).max)
        bound = largest / 4 if _is_simple(op) and not tensor.dtype.is_complex else np.sqrt(largest)
        huge = (size > bound) & np.isfinite(values) & ~settled
        # A subnormal float16 is an ordinary number in float32, in which kernels compute.
        tiny = (size > 0) & (size < 1 / bound) & (op.name not in _ADDITIONS)
        yield Taint(Reason.EXTREME, huge | tiny, operand=place)


def _special_results(op: Op, outputs: list[Any]) -> Iterator[Taint]:
    if op.name in kinds.MOVES and op.name != "Bitcast":
        return
    for number, output in enumerate(outputs):
        if is_inexact(output):
            size = np.abs(doubles(output))
            yield Taint(Reason.NOT_FINITE, np.isnan(size), number)
            if not _is_ieee(op):  # TFLite clamps infinities. For the other ops, a law allows that.
                limit = has_limits(op) and from_infinities(op, output)
                yield Taint(Reason.NOT_FINITE, np.isinf(size) & np.logical_not(limit), number)
            if not _is_simple(op):  # A factor may overflow where the result does not.
                bound = float(finfo(output.dtype.as_numpy_dtype).max) / _HEADROOM
                yield Taint(Reason.EXTREME, np.isfinite(size) & (size > bound), number)


def _is_simple(op: Op) -> bool:
    return op.name in kinds.EXACT or op.name in kinds.ELEMENTARY


def _is_ieee(op: Op) -> bool:
    return op.name in kinds.IEEE and not any(each.dtype.is_complex for each in op.inputs)


def has_limits(op: Op) -> bool:
    return op.name in kinds.LIMITS and op.inputs[0].dtype.is_floating


def from_infinities(op: Op, output: Any) -> Array:
    """The results of a reduction or an elementwise op that have an infinite operand."""
    infinite = [np.isinf(doubles(each)) for each in op.inputs]
    if op.name in kinds.REDUCTIONS:
        return flow.reduced(op, infinite[0], output)
    # The kernel of a gradient op may take operands that do not broadcast.
    codes = [each.astype(np.uint8) for each in infinite]
    return output_codes(tuple(output.shape), 0, codes, [], elementwise=True).astype(bool)


def _casts(op: Op, outputs: list[Any]) -> Iterator[Taint]:
    if op.name == "Cast" and is_inexact(op.inputs[0]) and outputs[0].dtype.is_integer:
        whole = np.trunc(doubles(op.inputs[0]).real)
        yield Taint(Reason.CAST, out_of_range(whole, outputs[0].dtype))
    elif op.name == "Bitcast" and outputs[0].dtype.is_bool:
        yield Taint(Reason.CAST)


def _integer_overflow(op: Op, outputs: list[Any]) -> Iterator[Taint]:
    if not (outputs and outputs[0].dtype.is_integer):
        return
    dtype = outputs[0].dtype
    if op.name in ("LeftShift", "RightShift"):
        values, amounts = map(doubles, op.inputs)
        signed = op.name == "LeftShift" and not dtype.is_unsigned
        lost = signed and out_of_range(values * 2.0**amounts, dtype)
        yield Taint(Reason.OVERFLOW, (amounts < 0) | (amounts >= 8 * dtype.size) | lost)
    elif op.name in kinds.DIVISIONS - _INTEGER_ARITHMETIC:
        yield Taint(Reason.OVERFLOW, out_of_range(np.abs(doubles(op.inputs[0])), dtype))
    elif op.name in _INTEGER_ARITHMETIC:
        yield Taint(Reason.OVERFLOW, _overflows(op, dtype), 0)


def _overflows(op: Op, dtype: Any) -> Array | bool:
    """Where the op's result in float64 does not fit the dtype, or a mean's sum may not."""
    if op.name.endswith("Mean") or op.name == "EuclideanNorm":
        sizes = np.abs(doubles(op.inputs[0])) ** (2 if op.name == "EuclideanNorm" else 1)
        return out_of_range(np.asarray(max(sizes.sum(), sizes.size)), dtype)
    places, changes = op.data_places, op.data_attributes
    inputs = [
        tensor_like(doubles(each), tf.float64) if place in places else each
        for place, each in enumerate(op.inputs)
    ]
    try:
        exact = op.run(inputs, **dict.fromkeys(changes, tf.float64.as_datatype_enum))[0]
    except tf.errors.OpError:
        return True
    return out_of_range(doubles(exact), dtype)


def _repeated(values: Array) -> Array:
    """The values that occur more than once."""
    distinct, counts = np.unique(values, return_counts=True)
    return np.asarray(distinct[counts > 1])


_RULES = (
    _unspecified,
    _ties,
    _indices,
    _singular,
    _spectra,
    _special_results,
    _casts,
    _integer_overflow,
)
