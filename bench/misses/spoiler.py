"""Changes a run's results in ways that no correct library could."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from bench.misses.cases import Spoil
from bench.misses.witnesses import epsilon, plain_run, witnesses
from neuri.graph import Graph
from neuri.graph.uses import inputs_of
from neuri.libraries.common.executor import Executor
from neuri.stages.observation import Array, Observation, Place, Role

# A wrong value is this many times as far from the right one as any witness, or as one rounding.
_MARGIN = 20
_LEAST_ERROR = 1e-3
_MODERATE = 1e3  # No order of evaluation overflows on the way to a value that stays below this.
_INDEXING = re.compile(r"arg_?(max|min|sort)|\.(max|min|sort|mode|median|kthvalue)$|topk", re.I)
_UPDATING = re.compile(r"scatter|index_(put|add|copy|fill)|masked_fill|inplace|setdiag", re.I)
_OTHER_DTYPE = {"float32": "float64", "int64": "int32", "bool": "uint8", "complex64": "complex128"}
_ERRORS = (
    "AssertionError: expected size 4==4, stride 1==4 at dim=0",
    "RuntimeError: index out of bounds: 0 <= tmp4 < 8",
    "TypeError: 'NoneType' object is not subscriptable",
    "RuntimeError: shape '[2, 3]' is invalid for input of size 8",
)


class Spoiler:
    def __init__(
        self, executor: Executor, graph: Graph, voter: str | None, run: Observation, seed: int
    ) -> None:
        self._executor, self._graph, self._voter, self._run = executor, graph, voter, run
        self._program = graph.program()
        self._random = np.random.default_rng(seed)
        others = witnesses(executor, graph, voter, self._random)
        others.append(plain_run(executor, graph, voter))
        self._others = [each for each in others if isinstance(each, Observation)]
        self._always_runs = len(self._others) == len(others)
        kinds = [each.type for each in self._program.sources]
        kinds += [kind for node in self._program.nodes for kind in node.outputs if kind]
        self._epsilon = max(epsilon(each.dtype) for each in [*kinds, *run.values.values()])

    def spoils(self, count: int) -> list[Spoil]:
        """In different ways. Few graphs have an index or a write, so those ways are tried first."""
        rare = [("index", self._index), ("lost write", self._lost_write)]
        common = [
            ("one element", self._element),
            ("tail", self._tail),
            ("sign", self._sign),
            ("not finite", self._not_finite),
            ("dtype", self._dtype),
            ("error", self._error),
        ]
        # The last two suit every graph and are the easiest to see, so they are drawn less often.
        odds = np.array([4, 3, 3, 2, 0.6, 1.4])
        order = self._random.choice(len(common), len(common), replace=False, p=odds / odds.sum())
        ways = [*rare, *(common[number] for number in order[: count + 1])]
        found = ((name, self._anywhere(way)) for name, way in ways)
        return [spoil._replace(way=name) for name, spoil in found if spoil][:count]

    def _anywhere(self, way: Callable[[Place], Spoil | None]) -> Spoil | None:
        places = [place for place in self._run.values if self._is_result(place)]
        spoils = (way(places[number]) for number in self._random.permutation(len(places)))
        return next(filter(None, spoils), None)

    def _is_result(self, place: Place) -> bool:
        """An input or weight that the run left alone is not."""
        if place.role is Role.ACTIVATION:
            return place.number >= len(self._program.sources)
        if place.role in (Role.INPUT, Role.STATE):
            before = self._before(place)
            return before is not None and bool(_gap(before, self._data(place)).any())
        return True

    def _data(self, place: Place) -> Array:
        return self._run.values[place].data

    def _seen(self, place: Place) -> Array | None:
        """The tensor in each witness, flat. None if they disagree on its shape."""
        seen = [each.values.get(place) for each in (self._run, *self._others)]
        if any(each is None or each.data.shape != self._data(place).shape for each in seen):
            return None
        return np.stack([each.data.ravel() for each in seen])

    def _wrong(self, place: Place, new: Array) -> Array:
        """The numbers of the elements that cannot have their value in `new`."""
        old, seen = self._data(place).ravel(), self._seen(place)
        if seen is None:
            return np.empty(0, int)
        doubt = _gap(seen, old).max(axis=0)
        if old.dtype.kind not in "fc":
            return np.flatnonzero((doubt == 0) & (new.ravel() != old))
        doubt = np.maximum(doubt, self._epsilon * _size(old))
        wrong = _gap(new.ravel(), old) > _MARGIN * doubt + _LEAST_ERROR
        return np.flatnonzero(wrong & ~np.isnan(old))  # A library may simplify a NaN away.

    def _garbage(self, place: Place) -> Array:
        """Each element is off by between 1% and 300% of its size, or by a small whole number."""
        data = self._data(place).ravel()
        if data.dtype.kind == "b":
            return ~data
        if data.dtype.kind in "iu":
            return data ^ self._random.integers(1, 32, data.size).astype(data.dtype)
        share = self._random.choice((-1, 1), data.size) * 10 ** self._random.uniform(-2, 0.5)
        return (np.where(np.isfinite(data), data, 0) + share * _size(data)).astype(data.dtype)

    def _one(self, place: Place, new: Array, among: Array) -> Spoil | None:
        return _changed(place, new, self._random.permutation(among)[:1])

    def _element(self, place: Place) -> Spoil | None:
        new = self._garbage(place)
        return None if self._indexed(place) else self._one(place, new, self._wrong(place, new))

    def _tail(self, place: Place) -> Spoil | None:
        new = self._garbage(place)
        wrong = self._wrong(place, new)
        tail = wrong[wrong >= new.size - self._random.integers(2, 8)]
        return None if self._indexed(place) else _changed(place, new, tail)

    def _sign(self, place: Place) -> Spoil | None:
        if self._data(place).dtype.kind in "bu":
            return None
        new = -self._data(place).ravel()
        return self._one(place, new, self._wrong(place, new))

    def _not_finite(self, place: Place) -> Spoil | None:
        """NaN for an infinity that every witness has, or else for a moderate value."""
        seen = self._seen(place)
        if seen is None or self._data(place).dtype.kind not in "fc":
            return None
        infinite = np.flatnonzero((np.isinf(seen) & (seen == seen[0])).all(axis=0))
        moderate = np.flatnonzero((np.abs(seen) < _MODERATE).all(axis=0))
        new = np.full(seen.shape[1], np.nan)
        return self._one(place, new, infinite if infinite.size else moderate)

    def _dtype(self, place: Place) -> Spoil | None:
        if place.role not in (Role.OUTPUT, Role.ACTIVATION):
            return None
        old = self._run.values[place].dtype
        new = _OTHER_DTYPE.get(old, "float32" if epsilon(old) else "int64")
        return Spoil("", place, dtype=new)

    def _error(self, place: Place) -> Spoil | None:
        return Spoil("", error=str(self._random.choice(_ERRORS))) if self._always_runs else None

    def _index(self, place: Place) -> Spoil | None:
        """Beyond the operand; or within it, and naming another value than the right index does."""
        old = self._data(place)
        if not self._indexed(place) or not old.size:
            return None
        operand = self._operand(place, _INDEXING)
        new = np.abs(old - 1)
        named = [
            _gap(ours, theirs) > _MARGIN * self._epsilon * _size(ours)
            for ours, theirs in zip(_named(operand, old), _named(operand, new), strict=False)
        ]
        if named and self._random.random() < 0.6:
            wrong = np.intersect1d(self._wrong(place, new), np.flatnonzero(np.all(named, axis=0)))
            if wrong.size:
                return self._one(place, new, wrong)
        beyond = operand.size + int(self._random.integers(1, 1000))
        fits = beyond <= np.iinfo(old.dtype).max
        return self._one(place, np.full(old.size, beyond if fits else -1), np.arange(old.size))

    def _indexed(self, place: Place) -> bool:
        """Whether it holds indices, of which several may be right though witnesses show one."""
        dtype, operand = self._data(place).dtype, self._operand(place, _INDEXING)
        return operand is not None and dtype.kind == "i" and dtype != operand.dtype

    def _lost_write(self, place: Place) -> Spoil | None:
        before = self._before(place)
        if before is None:
            before = self._operand(place, _UPDATING)
        if before is None or before.shape != self._data(place).shape:
            return None
        before = before.astype(self._data(place).dtype)
        return _changed(place, before, self._wrong(place, before))

    def _before(self, place: Place) -> Array | None:
        """What an input or weight held before the call."""
        before = None
        if place.role is Role.STATE and place.call and self._voter:
            before = self._data(place._replace(call=place.call - 1))
        elif place.role is Role.INPUT and not place.call and not self._program.plan[0].kwargs:
            inputs = [n for n, each in enumerate(self._program.sources) if each.role == "input"]
            before = self._tensors.get(inputs[place.number])
        return before if before is not None and before.shape == self._data(place).shape else None

    def _operand(self, place: Place, apis: re.Pattern[str]) -> Array | None:
        """The first operand of the node that made this output, if its API is one of these."""
        program = self._program
        if place.role is not Role.OUTPUT or place.call or program.modes or program.plan[0].kwargs:
            return None
        makers = [None] * len(program.sources) + [n for n in program.nodes for _ in n.outputs]
        node = makers[program.returns[place.number]]
        if node is None or not apis.search(node.api):
            return None
        return self._tensors.get(next(iter(inputs_of(node)), None))

    @cached_property
    def _tensors(self) -> dict[int, Array]:
        snapshots = self._executor.intermediates(self._graph)
        return {number: each.data for number, each in enumerate(snapshots) if each}


def _named(operand: Array, indices: Array) -> Iterator[Array]:
    """The values that the indices name, for each axis that they may run along."""
    if operand.size < 2:
        return
    if indices.size == 1:
        yield operand.ravel().take(indices.ravel(), mode="clip")
    for axis in range(operand.ndim):
        along = np.expand_dims(indices, axis) if indices.ndim == operand.ndim - 1 else indices
        if np.array_equal(np.delete(operand.shape, axis), _without(along.shape, axis)):
            inside = np.clip(along, 0, operand.shape[axis] - 1)
            yield np.take_along_axis(operand, inside, axis).ravel()


def _without(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return shape[:axis] + shape[axis + 1 :] if axis < len(shape) else (-1,)


def _changed(place: Place, new: Array, elements: Array) -> Spoil | None:
    values = tuple(map(str, new.ravel()[elements].tolist()))
    return Spoil("", place, tuple(elements.tolist()), values) if values else None


def _gap(a: Array, b: Array) -> Array:
    gap = np.abs(a.astype(complex) - b.astype(complex))
    same = (a == b) | ((a != a) & (b != b))
    return np.where(same, 0.0, np.where(np.isnan(gap) | (gap == 0), np.inf, gap))


def _size(data: Array) -> Array:
    """Each element's size, but at least that of a typical one, and 1 among zeros."""
    size = np.nan_to_num(np.abs(data.astype(complex)), nan=0, posinf=0)
    return np.maximum(size, np.median(size[size > 0]) if size.any() else 1.0)
