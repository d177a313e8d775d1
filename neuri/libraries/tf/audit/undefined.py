"""The ops, and the elements of them, for which TensorFlow promises no particular result."""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf
from ml_dtypes import finfo

from neuri.libraries.common.taint import Reason, Taint, out_of_range
from neuri.libraries.tf.audit import kinds
from neuri.libraries.tf.audit.intercept import Op, doubles, is_inexact, tensor_like
from neuri.stages.observation import Array

# By a tensor's id, the op that made it, and the tensor.
Makers: TypeAlias = dict[int, tuple[Op, Any]]

# Even a stateless generator may use another algorithm under XLA.
_RANDOM = re.compile(
    r"Random|Stateless|Stateful.*(Normal|Uniform)|TruncatedNormal|Multinomial|Sampler|Distorted|"
    r"Fractional|Initialization"
)
_INTEGER_ARITHMETIC = kinds.names("""
    Abs Add AddN BatchMatMul BiasAdd Conv Conv2D Cross Cumprod Cumsum Div Einsum EuclideanNorm
    MatMul Mean Mul Neg Pow Prod ScatterNd SegmentMean SegmentProd SegmentSum Square
    SquaredDifference Sub Sum TensorScatterAdd TensorScatterSub UnsortedSegmentProd
    UnsortedSegmentSum
""")
_DIVISIONS = kinds.names("FloorDiv FloorMod Mod RealDiv TruncateDiv TruncateMod")
# The outputs that are defined up to a sign, a phase or an order.
_FACTORS = {"Eig": (0, 1), "Lu": (0, 1), "Qr": (0, 1), "SelfAdjointEig": (1,), "Svd": (1, 2)}
# A result within this factor of its dtype's largest value counts as near overflow.
_HEADROOM = 16
# The outputs in which a kernel leaves whatever its gradient's kernel needs.
_SCRATCH = {"FusedBatchNorm": (3, 4, 5), "FusedBatchNormGrad": (3, 4)}
# They pick one of equal elements, and name it or send a gradient to it.
_PICKS = re.compile(r"MaxPool.*(Grad|Argmax)|Dilation2DBackprop|ApproxTopK|InTopK")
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
_OF_POSITIVE_NUMBERS = kinds.names("Betainc Igamma IgammaGradA Igammac Polygamma Zeta")
# The place of an operand, and its values at which the function has no derivative.
_KINKS = {
    "LeakyReluGrad": (1, [0]),
    "Relu6Grad": (1, [0, 6]),
    "SeluGrad": (1, [0]),
    "SqrtGrad": (0, [0]),
}


def taints(op: Op, outputs: list[Any], makers: Makers) -> list[Taint]:
    found = [taint for rule in _RULES for taint in rule(op, outputs)]
    if op.name in _FORWARD_RESULTS:
        place, forward = _FORWARD_RESULTS[op.name]
        maker = makers.get(id(op.inputs[place]))
        found.append(Taint(Reason.DOMAIN, not (maker and _belongs_to(op, maker[0], forward))))
    return [taint for taint in found if np.any(taint.elements)]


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
    if _RANDOM.search(op.name):
        yield Taint(Reason.RANDOM)
    if op.name == "Empty" and not op["init"]:
        yield Taint(Reason.UNINITIALISED)
    unwanted = op["compute_uv"] is False or op["compute_v"] is False
    for output in _FACTORS.get(op.name, ()):
        yield Taint(Reason.SCRATCH if unwanted and output else Reason.SIGN, output=output)
    for output in _SCRATCH.get(op.name, ()):
        yield Taint(Reason.SCRATCH, output=output)
    if op.name == "FusedBatchNorm" and op["is_training"] is False:
        yield from (Taint(Reason.SCRATCH, output=output) for output in (1, 2))


def _ties(op: Op, outputs: list[Any]) -> Iterator[Taint]:
    if op.name in ("ArgMax", "ArgMin"):
        values, axis = doubles(op.inputs[0]), int(op.inputs[1].numpy().item())
        if values.size:
            best = (values.max if op.name == "ArgMax" else values.min)(axis, keepdims=True)
            yield Taint(Reason.TIES, (values == best).sum(axis) > 1, 0)
    elif (op.name == "TopK" and op["sorted"] is False) or op.name == "ApproxTopK":
        yield Taint(Reason.TIES)
    elif op.name == "TopK":  # Equal elements keep their order, but 0 and -0 may count as unequal.
        yield Taint(Reason.TIES, doubles(outputs[0]) == 0, 1)
    elif _PICKS.match(op.name) or "NonMaxSuppression" in op.name:
        scores = op.inputs[1 if "NonMaxSuppression" in op.name else 0]
        yield Taint(Reason.TIES, _repeats(doubles(scores)))


def _indices(op: Op, outputs: list[Any]) -> Iterator[Taint]:
    if op.name in ("TensorScatterUpdate", "SparseToDense"):
        indices = np.atleast_1d(op.inputs[op.name == "TensorScatterUpdate"].numpy())
        rows = indices.reshape(-1, indices.shape[-1] if indices.ndim > 1 and indices.size else 1)
        yield Taint(Reason.DUPLICATES, len(np.unique(rows, axis=0)) < len(rows) or not len(rows))
    elif op.name.endswith("DynamicStitch"):
        indices = np.concatenate([np.ravel(each.numpy()) for each in op.inputs[: op["N"]]])
        yield Taint(Reason.DUPLICATES, op.name.startswith("Parallel") and _repeats(indices))
        yield Taint(Reason.UNINITIALISED, len(np.unique(indices)) < outputs[0].shape[0])
    elif op.name == "InTopK":
        targets = doubles(op.inputs[1])
        yield Taint(Reason.OUTSIDE, (targets < 0) | (targets >= op.inputs[0].shape[1]), 0)
    elif op.name in ("LowerBound", "UpperBound"):
        yield Taint(Reason.UNSORTED, not (np.diff(doubles(op.inputs[0])) >= 0).all())
    if _text(op["bad_indices_policy"]) == "IGNORE":
        yield Taint(Reason.OUTSIDE)


def _domains(op: Op, _: list[Any]) -> Iterator[Taint]:
    if op.name.endswith("Grad") and op.name in kinds.ELEMENTWISE:  # Kernels only count elements.
        yield Taint(Reason.TOLERATED, len({tuple(each.shape) for each in op.inputs}) > 1)
    if op.name in _OF_POSITIVE_NUMBERS:
        yield from (Taint(Reason.DOMAIN, doubles(x) <= 0) for x in op.inputs)
    elif op.name.startswith("IRFFT"):  # Its operand has to be half of a Hermitian spectrum.
        yield Taint(Reason.DOMAIN, op.name != "IRFFT" or bool(doubles(op.inputs[0]).imag.any()))
    elif op.name in ("Cholesky", "SelfAdjointEig"):
        values = doubles(op.inputs[0])
        yield Taint(Reason.DOMAIN, not np.allclose(values, values.swapaxes(-1, -2).conj()))
    elif op.name in _OF_COLOURS:
        colours = doubles(op.inputs[0])
        yield Taint(Reason.DOMAIN, (colours < 0) | (colours > 1))
        yield Taint(Reason.DOMAIN, op.name == "AdjustHue" and abs(doubles(op.inputs[1])) > 1)
    elif op.name == "Mean":
        yield Taint(Reason.DOMAIN, 0 in op.inputs[0].shape)
    elif op.name in _KINKS:
        place, points = _KINKS[op.name]
        yield Taint(Reason.DOMAIN, np.isin(doubles(op.inputs[place]), points))
    elif op.name == "ClipByValue":
        low, high = doubles(op.inputs[1]), doubles(op.inputs[2])
        # Complex numbers have no order: eager clips each part, and XLA the pair.
        yield Taint(Reason.DOMAIN, np.iscomplexobj(low) or low > high)


def _special_values(op: Op, outputs: list[Any]) -> Iterator[Taint]:
    """TFLite clamps infinities, XLA's minimum and maximum may drop a NaN, and both flush to 0."""
    if op.name in kinds.MOVES and op.name != "Bitcast":
        return
    simple = op.name in kinds.EXACT or op.name in kinds.ELEMENTARY
    for tensor in filter(is_inexact, op.inputs):
        values, limits = doubles(tensor), finfo(tensor.dtype.as_numpy_dtype)
        size = np.abs(values)
        masks = op.name.endswith("Softmax") & (values.real < 0)  # Attention masks must work.
        yield Taint(Reason.NOT_FINITE, ~np.isfinite(values) & ~masks)
        # An algorithm may square its operands, or add them up in any order.
        largest = float(np.finfo(np.float64 if limits.bits == 64 else np.float32).max)
        bound = largest / 4 if simple and not tensor.dtype.is_complex else np.sqrt(largest)
        yield Taint(Reason.EXTREME, (size > bound) & np.isfinite(values) & ~masks)
        yield Taint(Reason.EXTREME, (size > 0) & (size < max(1 / bound, float(limits.tiny))))
    for number, output in enumerate(outputs):
        if is_inexact(output):
            size = np.abs(doubles(output))
            yield Taint(Reason.NOT_FINITE, ~np.isfinite(size), number)
            if not simple:  # A factor may overflow where the result does not.
                bound = float(finfo(output.dtype.as_numpy_dtype).max) / _HEADROOM
                yield Taint(Reason.EXTREME, np.isfinite(size) & (size > bound), number)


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
        lost = op.name == "LeftShift" and out_of_range(values * 2.0**amounts, dtype)
        yield Taint(Reason.OVERFLOW, (amounts < 0) | (amounts >= 8 * dtype.size) | lost)
    elif op.name in _DIVISIONS:
        yield Taint(Reason.OVERFLOW, out_of_range(np.abs(doubles(op.inputs[0])), dtype))
    elif op.name in _INTEGER_ARITHMETIC:
        yield Taint(Reason.OVERFLOW, _overflows(op, dtype))


def _overflows(op: Op, dtype: Any) -> Array | bool:
    """Where the op's result in float64 does not fit the dtype, or a mean's sum may not."""
    if op.name.endswith("Mean") or op.name == "EuclideanNorm":
        sizes = np.abs(doubles(op.inputs[0])) ** (2 if op.name == "EuclideanNorm" else 1)
        return out_of_range(np.asarray(max(sizes.sum(), sizes.size)), dtype)
    places, changes = op.operands_of_its_type()
    inputs = [
        tensor_like(doubles(each), tf.float64) if place in places else each
        for place, each in enumerate(op.inputs)
    ]
    try:
        exact = op.run(inputs, **dict.fromkeys(changes, tf.float64.as_datatype_enum))[0]
    except tf.errors.OpError:
        return True
    return out_of_range(doubles(exact), dtype)


def _repeats(values: Array) -> bool:
    return np.unique(values).size < values.size


_RULES = (_unspecified, _ties, _indices, _domains, _special_values, _casts, _integer_overflow)
