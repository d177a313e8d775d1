"""What a result must still obey where the library leaves a choice, as among tied indices.

An audit makes a `Law` for each such call, and hands it to `BaseAudit._obey`. The oracle then
replays the model with a `Guide`. Where the target's results show its choice, the replay makes the
nearest lawful one, so that later operators are still judged. Elsewhere each replay makes another.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from neuri.stages.observation import Array

# In this many replays, an element with up to `MOST_OPTIONS` options gets each of them.
REPLAYS = 26
MOST_OPTIONS = REPLAYS - 2

# By the number of a call's output. In `Shown`, what the target's results do not show is masked.
Outputs: TypeAlias = dict[int, Array]
Shown: TypeAlias = dict[int, np.ma.MaskedArray[Any, Any]]


@dataclass(frozen=True)
class Guide:
    """How a replay makes its choices."""

    run: int = 0
    shown: Mapping[int, Shown] = field(default_factory=dict)  # By the law's number in the run.
    same_draws: bool = False  # The target drew eager mode's random numbers.
    clamps: bool = True  # The target may depart from IEEE 754 for infinities.


class Draw:
    """Run 0 takes every first option, and run 1 every last. Later runs go round the options."""

    def __init__(self, run: int, law: int) -> None:
        self.run = run
        self._law = law

    def options(self, counts: Array) -> Array:
        """For each element, a number below its count."""
        if self.run < 2:
            return np.asarray((counts - 1) * self.run)
        step = self.run - 2
        seeds = np.random.default_rng(self._law).uniform(0, 1e3, counts.shape)
        starts = (seeds * (step // counts + 1) % 1 * counts).astype(np.int64)
        return np.asarray((starts + step) % counts)

    def order(self, shape: tuple[int, ...]) -> Array:
        """Numbers from 0 to 1 that break ties along the last axis."""
        if self.run >= 2:
            return np.random.default_rng((self._law, self.run)).random(shape)
        places = np.arange(shape[-1]) / shape[-1]
        return np.broadcast_to(places if self.run else places[::-1], shape)


class Law:
    """As it is, a law that says nothing. A subclass gives whichever of the methods it can."""

    # What an `impossible` element fails to be.
    statement = ""

    def __init__(self, outputs: Outputs, free: Mapping[int, Array | bool]) -> None:
        self.outputs = outputs  # Eager mode's.
        # The elements that a right implementation may give otherwise.
        self.free = {n: np.broadcast_to(free[n], each.shape) for n, each in outputs.items()}

    def impossible(self, shown: Shown) -> Outputs:
        """Masks of the elements that are wrong whatever the operands were. They get no excuse."""
        return {}

    def follow(self, shown: Shown) -> Shown:
        """The lawful result nearest to the target's, masked where that shows too little."""
        return {}

    def other(self, draw: Draw) -> Outputs | None:
        """A lawful result. None if there are too many for the replays to give each element all."""
        return None

    def _or_eager(self, number: int, shown: Shown, lawful: Array) -> Shown:
        values = np.where(lawful, shown[number].data, self.outputs[number])
        return {number: np.ma.array(values, mask=shown[number].mask)}


class Drawn(Law):
    """A result, as of `rand`, lies between its bounds. Equal bounds make an element exact."""

    def __init__(
        self, outputs: Outputs, low: Any = -np.inf, high: Any = np.inf, whole: bool = False
    ) -> None:
        super().__init__(outputs, dict.fromkeys(outputs, True) | {0: np.not_equal(low, high)})
        self._low, self._high = (np.broadcast_to(each, outputs[0].shape) for each in (low, high))
        self._whole = whole

    def follow(self, shown: Shown) -> Shown:
        values = shown[0].data
        lawful = ~np.isnan(values)
        for part in (values.real, values.imag) if np.iscomplexobj(values) else (values,):
            lawful &= (part >= self._low) & (part <= self._high)
        return self._or_eager(0, shown, lawful & (values % 1 == 0) if self._whole else lawful)

    def other(self, draw: Draw) -> Outputs | None:
        counts = np.maximum(self._high - 1.0 * self._low + 1, 1)
        if not self._whole or not (counts <= MOST_OPTIONS).all():
            return None
        return {0: self._low + draw.options(counts.astype(np.int64))}


class Dropped(Law):
    """Dropout gives each element as zero or as scaled, and its mask as output 1 if there is one."""

    def __init__(self, outputs: Outputs, scaled: Array) -> None:
        super().__init__(outputs, dict.fromkeys(outputs, True))
        self._scaled = scaled

    def follow(self, shown: Shown) -> Shown:
        telling = np.ma.masked_where((self._scaled == 0) | ~np.isfinite(self._scaled), shown[0])
        if 1 in shown and shown[1].count():
            telling = shown[1]
        outputs = self._with(telling.data != 0)
        return {
            n: np.ma.array(each, mask=np.ma.getmaskarray(telling)) for n, each in outputs.items()
        }

    def other(self, draw: Draw) -> Outputs:
        return self._with(draw.options(np.full(self._scaled.shape, 2)) == 1)

    def _with(self, kept: Array) -> Outputs:
        return dict(zip(self.outputs, (self._scaled * kept, kept), strict=False))


class Written(Law):
    """An element that is written several times holds one of the written values."""

    def __init__(self, result: Array, places: Array, values: Array) -> None:
        """`places` are flat indices into `result`, one for each of `values`."""
        order = np.argsort(places.ravel(), kind="stable")
        self._places, self._values = places.ravel()[order], values.ravel()[order]
        self._counts = np.bincount(self._places, minlength=result.size)
        self._starts = np.cumsum(self._counts) - self._counts
        super().__init__({0: result}, {0: self._counts.reshape(result.shape) > 1})

    def follow(self, shown: Shown) -> Shown:
        """A computed value may be rounded otherwise, so the nearest is taken."""
        with np.errstate(all="ignore"):
            theirs = shown[0].data.ravel()[self._places]
            gaps = np.where(_equal(theirs, self._values), -1, np.abs(theirs - 1.0 * self._values))
        nearest = np.lexsort((gaps, self._places))
        result = self._with(self._values[nearest], self._starts)
        return {0: np.ma.array(result, mask=shown[0].mask)}

    def other(self, draw: Draw) -> Outputs | None:
        if self._counts.max() > MOST_OPTIONS:
            return None
        picks = self._starts + draw.options(np.maximum(self._counts, 1))
        return {0: self._with(self._values, picks)}

    def _with(self, values: Array, picks: Array) -> Array:
        eager = self.outputs[0]
        return np.where(self.free[0], values.take(picks, mode="clip").reshape(eager.shape), eager)


class Picked(Law):
    """An index is in range, and names an element equal to the one that eager mode's names."""

    statement = "an index that is in range"

    def __init__(
        self, operand: Array, axis: int, indices: Array, output: int, first: bool = False
    ) -> None:
        """`indices` is that output. `first` says that the docs promise the first of equal ones."""
        self._output, self._shape = output, indices.shape
        self._rows = np.moveaxis(operand, axis, -1).reshape(-1, operand.shape[axis])
        self._axis = axis % operand.ndim
        self._kept = (*operand.shape[: self._axis], -1, *operand.shape[self._axis + 1 :])
        self._picks = self._as_rows(indices)
        self._order, starts, counts = _groups(self._rows)
        self._ranks = starts  # Equal for equal elements.
        self._starts, self._counts = _take(starts, self._picks), _take(counts, self._picks)
        self._first = first & ~np.isnan(_take(self._rows, self._picks))
        tied = (self._counts > 1) & ~self._first
        super().__init__({output: indices}, {output: self._as_output(tied)})

    def impossible(self, shown: Shown) -> Outputs:
        theirs = shown[self._output].filled(0)
        return {self._output: (theirs < 0) | (theirs >= self._rows.shape[1])}

    def follow(self, shown: Shown) -> Shown:
        lawful = self._is_lawful(self._as_rows(shown[self._output].data))
        return self._or_eager(self._output, shown, self._as_output(lawful))

    def other(self, draw: Draw) -> Outputs | None:
        counts = np.where(self._first, 1, self._counts)
        if counts.max() > MOST_OPTIONS:
            return None
        picks = _take(self._order, self._starts + draw.options(counts))
        return {self._output: self._as_output(picks)}

    def _is_lawful(self, picks: Array) -> Array:
        inside = (picks >= 0) & (picks < self._rows.shape[1])
        return np.asarray(inside & (_take(self._ranks, picks) == self._starts))

    def _as_rows(self, output: Array) -> Array:
        return np.moveaxis(output.reshape(self._kept), self._axis, -1).reshape(len(self._rows), -1)

    def _as_output(self, rows: Array) -> Array:
        others = [extent for axis, extent in enumerate(self._kept) if axis != self._axis]
        return np.moveaxis(rows.reshape(*others, -1), -1, self._axis).reshape(self._shape)


class PickedInWindow(Picked):
    """The same for pooling and running extremes, where each index has a window of the axis."""

    def __init__(
        self, operand: Array, axis: int, indices: Array, output: int, pick: Callable[[Array], Array]
    ) -> None:
        """`pick` gives the call's indices for another operand."""
        super().__init__(operand, axis, indices, output)
        self._pick, self._operand_shape = pick, operand.shape

    def other(self, draw: Draw) -> Outputs:
        picks = self._repicked(self._ranks + draw.order(self._ranks.shape))
        picks = np.where(super()._is_lawful(picks), picks, self._picks)
        return {self._output: self._as_output(picks)}

    def _is_lawful(self, picks: Array) -> Array:
        ends = [self._repicked(Draw(run, 0).order(self._ranks.shape)) for run in (0, 1)]
        inside = (picks >= np.minimum(*ends)) & (picks <= np.maximum(*ends))
        return np.asarray(inside & super()._is_lawful(picks))

    def _repicked(self, rows: Array) -> Array:
        shape = list(self._operand_shape)
        shape.append(shape.pop(self._axis))
        return self._as_rows(self._pick(np.moveaxis(rows.reshape(shape), -1, self._axis)))


class Sorted(Picked):
    """The indices of a sort, or of the top k, are also distinct: they are part of a permutation."""

    statement = "an index that is in range, and occurs once"

    def impossible(self, shown: Shown) -> Outputs:
        theirs = shown[self._output]
        repeated = self._as_output(_groups(self._as_rows(theirs.filled(-1)))[2] > 1)
        return {self._output: super().impossible(shown)[self._output] | (repeated & ~theirs.mask)}

    def follow(self, shown: Shown) -> Shown:
        [followed] = super().follow(shown).values()
        return {self._output: np.ma.array(followed.data, mask=self._unseen(shown[self._output]))}

    def other(self, draw: Draw) -> Outputs | None:
        if self._counts.max() > MOST_OPTIONS:
            return None
        return {self._output: self._as_output(self._rotated(draw))}

    def _rotated(self, draw: Draw) -> Array:
        """Each run of equal elements is turned round by its own amount."""
        order, starts, _ = _groups(self._starts)
        turns = np.argsort(order, -1) - starts  # How many equal elements were picked before.
        options = _take(draw.options(self._counts), _take(order, starts))
        members = options - turns if draw.run == 1 else options + turns
        return _take(self._order, self._starts + members % self._counts)

    def _unseen(self, shown: Any) -> Array:
        """The rows that are not shown whole."""
        rows = self._as_rows(np.ma.getmaskarray(shown))
        return self._as_output(np.broadcast_to(rows.any(-1, keepdims=True), rows.shape))


class Unsorted(Sorted):
    """The top k in any order. Output 0 has the values, and output 1 their indices."""

    def __init__(self, operand: Array, axis: int, values: Array, indices: Array) -> None:
        super().__init__(operand, axis, indices, 1)
        Law.__init__(self, {0: values, 1: indices}, {0: True, 1: True})

    def follow(self, shown: Shown) -> Shown:
        if shown[1].count():
            ours, unseen = np.sort(self._starts), self._unseen(shown[1])
            theirs = self._as_rows(shown[1].data)
            lawful = (np.sort(_take(self._ranks, theirs)) == ours).all(-1, keepdims=True)
            outputs = self._with(np.where(lawful, theirs, self._picks))
            return {number: np.ma.array(each, mask=unseen) for number, each in outputs.items()}
        ranks = np.argsort(np.argsort(self._as_rows(shown[0].data)))
        order = _take(np.argsort(self._starts), ranks)
        outputs, unseen = self._with(_take(self._picks, order)), self._unseen(shown[0])
        tied = self._as_output(_take(self._counts, order) > 1)
        return {
            0: np.ma.array(outputs[0], mask=unseen),
            1: np.ma.array(outputs[1], mask=unseen | tied),
        }

    def other(self, draw: Draw) -> Outputs | None:
        width = self._picks.shape[1]
        if width > MOST_OPTIONS or self._counts.max() > 1:
            return None
        turns = draw.options(np.full((len(self._picks), 1), width))
        return self._with(_take(self._picks, (np.arange(width) + turns) % width))

    def _with(self, picks: Array) -> Outputs:
        return {0: self._as_output(_take(self._rows, picks)), 1: self._as_output(picks)}


class Factors(Law):
    """Orthonormal factors that multiply back to the operand, as of an SVD, `eigh` or QR.

    Each basis vector has a free sign or phase. Where their weights repeat, as equal eigenvalues do,
    they have a free rotation too.
    """

    statement = "part of an orthonormal factor"
    _TOLERANCE = 2e-3  # As a share of the operand's largest element.

    def __init__(
        self,
        operand: Array,
        outputs: Outputs,
        product: Callable[..., Array],
        unique: bool,
        by_rows: Sequence[int] = (),
        orthonormal: Sequence[int] | None = None,
    ) -> None:
        """`product` takes the outputs in order. Vectors are columns, but for the outputs `by_rows`.

        `unique` says that only signs or phases are free. All are `orthonormal` by default.
        """
        super().__init__(outputs, dict.fromkeys(outputs, True))
        self._operand, self._product, self._unique = operand, product, unique
        self._by_rows = by_rows
        self._orthonormal = list(outputs) if orthonormal is None else orthonormal

    def impossible(self, shown: Shown) -> Outputs:
        masks = {}
        for number in self._orthonormal:
            vectors = self._columns(number, shown[number].filled(np.nan))
            gram = vectors.conj().swapaxes(-1, -2) @ vectors
            # A pair with an element that is not shown gives NaN, which exceeds nothing.
            bent = (np.abs(gram - np.eye(gram.shape[-1])) > 5 * self._TOLERANCE).any(-1)
            masks[number] = self._columns(
                number, np.broadcast_to(bent[..., None, :], vectors.shape)
            )
        return masks

    def follow(self, shown: Shown) -> Shown:
        whole = not any(map(np.ma.is_masked, shown.values()))
        theirs = {number: each.data for number, each in shown.items()}
        if not self._unique:
            outputs = theirs if whole and self._multiplies_back(theirs) else self.outputs
            return {n: np.ma.array(each, mask=not whole) for n, each in outputs.items()}
        overlaps: Any = sum(
            self._columns(n, shown[n].filled(0) * each.conj()).sum(-2)
            for n, each in self.outputs.items()
        )
        seen: Any = sum(
            self._columns(n, ~shown[n].mask * np.abs(each)).sum(-2)
            for n, each in self.outputs.items()
        )
        phases = np.where(np.abs(overlaps) > 0, overlaps / np.abs(overlaps), 1)
        unseen = self._turned(1.0 * (seen < self._TOLERANCE), np.ones_like)
        return {n: np.ma.array(x, mask=unseen[n] != 0) for n, x in self._turned(phases).items()}

    def other(self, draw: Draw) -> Outputs | None:
        if not self._unique or np.iscomplexobj(self._operand):
            return None
        number, factor = next(iter(self.outputs.items()))
        vectors = self._columns(number, factor).sum(-2)
        return self._turned(1 - 2 * draw.options(np.full(vectors.shape, 2)))

    def _multiplies_back(self, outputs: Outputs) -> bool:
        errors = np.abs(self._product(*outputs.values()) - self._operand)
        sizes = np.abs(self._operand).max((-2, -1), keepdims=True)
        return bool((errors <= self._TOLERANCE * sizes + 1e-6).all())

    def _turned(self, phases: Array, of: Callable[[Array], Array] = np.asarray) -> Outputs:
        return {
            number: self._columns(number, self._columns(number, of(each)) * phases[..., None, :])
            for number, each in self.outputs.items()
        }

    def _columns(self, number: int, factor: Array) -> Array:
        """The factor with its vectors as columns. Doing this twice gives the factor again."""
        return factor.conj().swapaxes(-1, -2) if number in self._by_rows else factor


class Spectrum(Law):
    """The eigenvalues of a general matrix come in any order, and `A v = w v` for each vector."""

    def __init__(self, operand: Array, outputs: Outputs) -> None:
        super().__init__(outputs, dict.fromkeys(outputs, True))
        self._operand = operand

    def follow(self, shown: Shown) -> Shown:
        if np.ma.is_masked(shown[0]):
            return {}
        ours, theirs = self.outputs[0], shown[0].data
        order = np.empty(ours.shape, np.int64)
        for matrix in np.ndindex(ours.shape[:-1]):
            left = list(range(ours.shape[-1]))
            for place, value in enumerate(theirs[matrix]):
                order[*matrix, place] = left.pop(int(np.argmin(np.abs(ours[matrix][left] - value))))
        values = _take(ours, order)
        followed: Shown = {0: np.ma.array(values, mask=False)}
        if 1 in shown and not np.ma.is_masked(shown[1]):
            vectors = shown[1].data
            errors = np.abs(self._operand @ vectors - vectors * values[..., None, :]).max(-2)
            lawful = errors <= 1e-2 * np.abs(self._operand).max() + 1e-6
            lawful &= np.abs(np.linalg.norm(vectors, axis=-2) - 1) < 1e-2
            reordered = _take(self.outputs[1], order[..., None, :])
            followed[1] = np.ma.array(
                np.where(lawful[..., None, :], vectors, reordered), mask=False
            )
        return followed


def are_apart(weights: Array) -> bool:
    """Whether the values along the last axis differ by so much that each has its own vector."""
    gaps = np.diff(np.sort(weights))
    return bool((gaps > 1e-2 * np.abs(weights).max(-1, keepdims=True)).all())


def _equal(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))


def _take(rows: Array, indices: Array) -> Array:
    return np.take_along_axis(rows, indices.clip(0, rows.shape[-1] - 1).astype(np.int64), -1)


def _groups(rows: Array) -> tuple[Array, Array, Array]:
    """Each row's stable order, and for each element where its equals start in it, and how many."""
    order = np.argsort(rows, -1, kind="stable")
    ordered = np.take_along_axis(rows, order, -1)
    new = np.ones(rows.shape, bool)
    new[:, 1:] = ~_equal(ordered[:, 1:], ordered[:, :-1])
    starts = np.maximum.accumulate(new * np.arange(rows.shape[1]), -1)
    group = np.cumsum(new) - 1
    counts = np.bincount(group)[group].reshape(rows.shape)
    back = np.argsort(order, -1)
    return order, np.take_along_axis(starts, back, -1), np.take_along_axis(counts, back, -1)
