"""The laws that TensorFlow's ops obey where they leave a choice.

Whether an op has a law must not depend on values, since a replay finds each law by its number. So
where these values leave no choice, or no law fits them, the op gets `NO_LAW`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from ml_dtypes import finfo

from neuri.libraries.common import laws
from neuri.libraries.common.laws import Draw, Law, Outputs, Shown
from neuri.libraries.common.taint import Reason
from neuri.libraries.tf.audit import kinds, undefined
from neuri.libraries.tf.audit.intercept import Op, array_of, doubles, tensor_like
from neuri.stages.observation import Array

NO_LAW = Law({}, {})

# No generator comes near so many standard deviations.
_NORMAL_BOUND = 40.0
# By a random op's name without `Stateless`.
_BOUNDS = {
    "RandomUniform": (0.0, 1.0),
    "RandomNormal": (-_NORMAL_BOUND, _NORMAL_BOUND),
    "RandomStandardNormal": (-_NORMAL_BOUND, _NORMAL_BOUND),
    "TruncatedNormal": (-2.02, 2.02),
    "RandomGamma": (0.0, np.inf),
    "RandomPoisson": (0.0, np.inf),
}
# The values of a gradient op's second operand at which the function has no derivative.
_KINKS = {"LeakyReluGrad": [0], "Relu6Grad": [0, 6], "SeluGrad": [0]}
# Each of their results sums some elements of this operand, whatever it does outside their domain.
SUMMING = {
    **dict.fromkeys(kinds.names("MaxPool3DGrad MaxPool3DGradGrad MaxPoolGrad MaxPoolGradGrad"), 2),
    **dict.fromkeys(kinds.names("IRFFT IRFFT2D IRFFT3D"), 0),
}


class OneOf(Law):
    """Each element is that element of one of the options."""

    def __init__(self, result: Array, options: list[Array]) -> None:
        self._options = np.stack([np.broadcast_to(each, result.shape) for each in options])
        super().__init__({0: result}, {0: (self._options != result).any(0)})

    def follow(self, shown: Shown) -> Shown:
        with np.errstate(all="ignore"):
            gaps = np.nan_to_num(np.abs(1.0 * self._options - shown[0].data), nan=np.inf)
        nearest = np.where(self._options == shown[0].data, -1, gaps).argmin(0)
        return {0: np.ma.array(self._picked(nearest), mask=shown[0].mask)}

    def other(self, draw: Draw) -> Outputs:
        return {0: self._picked(draw.options(np.full(self.free[0].shape, len(self._options))))}

    def _picked(self, picks: Array) -> Array:
        return np.asarray(np.take_along_axis(self._options, np.asarray(picks)[None], 0)[0])


class Unbounded(Law):
    """An infinite result may be clamped, or be NaN by another formula. It is never moderate."""

    def __init__(self, result: Array, free: Array, largest: float) -> None:
        super().__init__({0: result}, {0: free})
        self._least = np.sqrt(largest)

    def follow(self, shown: Shown) -> Shown:
        return self._or_eager(0, shown, ~(np.abs(shown[0].data) < self._least))


def law_of(op: Op, outputs: list[Any], clean: bool, ieee: bool) -> tuple[Law, Reason] | None:
    """None for an op that never has a law.

    `clean` says that the operands have no taint, and `ieee` that the target gives what IEEE 754
    prescribes for an infinite one.
    """
    if op.name in _LAWS:
        make, reason = _LAWS[op.name]
    elif kinds.RANDOM.search(op.name):
        make, reason = _drawn, Reason.RANDOM
    elif op.name in kinds.IEEE and outputs[0].dtype.is_floating:
        make, reason = partial(_unbounded, ieee=ieee), Reason.NOT_FINITE
    elif undefined.has_limits(op):
        make, reason = partial(_limit, ieee=ieee), Reason.NOT_FINITE
    else:
        return None
    usable = 0 not in outputs[0].shape and (clean or reason is not Reason.SIGN)
    return make(op, outputs) if usable else NO_LAW, reason


def bounded(op: Op, outputs: list[Any]) -> Law:
    """For an op of `SUMMING` outside its domain. A spectrum's mirrored half counts too."""
    bound = 2 * np.abs(doubles(op.inputs[SUMMING[op.name]])).sum()
    return laws.Drawn({0: doubles(outputs[0])}, -bound, bound)


def _unbounded(op: Op, outputs: list[Any], ieee: bool) -> Law:
    result, largest = doubles(outputs[0]), float(finfo(outputs[0].dtype.as_numpy_dtype).max)
    if not (free := np.isinf(result)).any():
        return NO_LAW
    # An overflow or a division by zero stays free, since another formula may avoid it.
    exact = undefined.from_infinities(op, outputs[0]) & ieee
    return Unbounded(result, free & ~exact, largest)


def _limit(op: Op, outputs: list[Any], ieee: bool) -> Law:
    reached = undefined.from_infinities(op, outputs[0])
    return Law({0: doubles(outputs[0])}, {0: reached & (not ieee)}) if reached.any() else NO_LAW


def _drawn(op: Op, outputs: list[Any]) -> Law:
    name, result = op.name.removeprefix("Stateless"), array_of(outputs[0])
    if name in ("Shuffle", "RandomShuffle"):
        rows = array_of(op.inputs[0])
        if not rows.ndim or len(rows) > laws.MOST_OPTIONS:
            return NO_LAW
        return OneOf(result, [np.roll(rows, turn, 0) for turn in range(len(rows))])
    whole = result.dtype.kind == "i"
    if name in _BOUNDS:
        low, high, whole = *_BOUNDS[name], False
    elif name == "RandomUniformInt" and whole:
        low, high = int(op.inputs[-2].numpy()), int(op.inputs[-1].numpy()) - 1
    elif name == "Multinomial":
        low, high = 0, op.inputs[0].shape[-1] - 1
    elif name == "RandomBinomial":
        low, high, whole = 0, np.ceil(doubles(op.inputs[2]).max()), False
    else:
        return NO_LAW
    # Parameters outside the distribution's domain give results outside its range.
    inside = ((result >= low) & (result <= high)).all()
    return laws.Drawn({0: result}, low, high, whole) if inside else NO_LAW


def _picked(op: Op, outputs: list[Any]) -> Law:
    """The op's documentation does not promise the first of equal elements."""
    operand = array_of(op.inputs[0])
    if operand.size == 0 or operand.ndim == 0:
        return NO_LAW
    return laws.Picked(operand, int(op.inputs[1].numpy().item()), array_of(outputs[0]), 0)


def _top(op: Op, outputs: list[Any]) -> Law:
    operand, values, indices = map(array_of, (op.inputs[0], *outputs))
    if op["sorted"] is False:
        return laws.Unsorted(operand, -1, values, indices)
    # Equal elements keep their order, but 0 and -0 may count as unequal.
    first: Any = (values != 0).reshape(-1, values.shape[-1]) | (values.dtype.kind != "f")
    return laws.Sorted(operand, -1, indices, 1, first)


def _scattered(op: Op, outputs: list[Any]) -> Law:
    result, indices, updates = map(array_of, (outputs[0], *op.inputs[1:]))
    indices = indices if indices.ndim > 1 else indices.reshape(-1, 1)
    if not indices.size or op.ignores_bad_indices:
        return NO_LAW
    numbers = np.arange(result.size).reshape(result.shape)
    return _written(result, numbers[tuple(np.moveaxis(indices, -1, 0))], updates)


def _stitched(op: Op, outputs: list[Any]) -> Law:
    result, parts = array_of(outputs[0]), [array_of(each).ravel() for each in op.inputs]
    indices, updates = np.concatenate(parts[: op["N"]]), np.concatenate(parts[op["N"] :])
    return _written(result, np.arange(result.size).reshape(result.shape)[indices], updates)


def _written(result: Array, places: Array, updates: Array) -> Law:
    repeats = np.unique(places).size < places.size == updates.size
    return laws.Written(result, places, updates) if repeats else NO_LAW


def _kinked(op: Op, outputs: list[Any]) -> Law:
    """At a kink, the gradient is that of either side."""
    points = doubles(op.inputs[1])
    kinks = np.isin(points, _KINKS[op.name])
    if not kinks.any() or op.inputs[0].shape != op.inputs[1].shape:
        return NO_LAW
    dtype = op.inputs[1].dtype
    # Just below zero is as good as beyond 6, and 1 lies on the other side of each kink. The slope
    # may vary on a side, as SELU's does, so the step is the least that no kernel flushes to zero.
    below = -1 if dtype.is_integer else -float(finfo(dtype.as_numpy_dtype).tiny)
    sides = [np.where(kinks, side, points) for side in (below, 1)]
    options = [array_of(op.run([op.inputs[0], tensor_like(side, dtype)])[0]) for side in sides]
    return OneOf(array_of(outputs[0]), [array_of(outputs[0]), *options])


def _clipped(op: Op, outputs: list[Any]) -> Law:
    """Of bounds that are the wrong way round, the one that is applied last wins."""
    result, low, high = map(array_of, (outputs[0], *op.inputs[1:]))
    if np.iscomplexobj(result) or not (low > high).any():
        return NO_LAW
    return OneOf(result, [np.where(low > high, each, result) for each in (low, high)])


def _adjoint(matrices: Array) -> Array:
    return matrices.conj().swapaxes(-1, -2)


def _svd(op: Op, outputs: list[Any]) -> Law:
    if op["compute_uv"] is False:
        return NO_LAW
    s, u, v = map(doubles, outputs)
    count = s.shape[-1]

    def product(u: Array, v: Array) -> Array:
        return np.asarray(u[..., :count] * s.real[..., None, :] @ _adjoint(v[..., :count]))

    with_zero = np.concatenate([s.real, np.zeros_like(s.real[..., :1])], -1)
    unique = u.shape[-1] == v.shape[-1] and laws.are_apart(with_zero)
    return laws.Factors(doubles(op.inputs[0]), {1: u, 2: v}, product, unique)


def _eigh(op: Op, outputs: list[Any]) -> Law:
    if op["compute_v"] is False:
        return NO_LAW
    w, v = doubles(outputs[0]).real, doubles(outputs[1])
    return laws.Factors(
        doubles(op.inputs[0]),
        {1: v},
        lambda v: v * w[..., None, :] @ _adjoint(v),
        laws.are_apart(w),
    )


def _qr(op: Op, outputs: list[Any]) -> Law:
    operand, q, r = map(doubles, (op.inputs[0], *outputs))
    if outputs[0].dtype.size == 2:  # Its factors are too rough for the law's tolerance.
        return NO_LAW
    pivots = np.abs(np.diagonal(r, 0, -2, -1))
    full_rank = (pivots > 1e-2 * np.abs(operand).max((-2, -1))[..., None]).all()
    unique = bool(full_rank) and q.shape[-1] == pivots.shape[-1]
    return laws.Factors(operand, {0: q, 1: r}, np.matmul, unique, by_rows=[1], orthonormal=[0])


def _eig(op: Op, outputs: list[Any]) -> Law:
    wanted = outputs[:1] if op["compute_v"] is False else outputs
    return laws.Spectrum(doubles(op.inputs[0]), dict(enumerate(map(doubles, wanted))))


_LAWS: dict[str, tuple[Callable[[Op, list[Any]], Law], Reason]] = {
    "ArgMax": (_picked, Reason.TIES),
    "ArgMin": (_picked, Reason.TIES),
    "TopK": (_top, Reason.TIES),
    "TensorScatterUpdate": (_scattered, Reason.DUPLICATES),
    "ParallelDynamicStitch": (_stitched, Reason.DUPLICATES),
    "ClipByValue": (_clipped, Reason.DOMAIN),
    **dict.fromkeys(_KINKS, (_kinked, Reason.DOMAIN)),
    "Svd": (_svd, Reason.SIGN),
    "SelfAdjointEig": (_eigh, Reason.SIGN),
    "Qr": (_qr, Reason.SIGN),
    "Eig": (_eig, Reason.SIGN),
}
