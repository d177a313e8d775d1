"""Runs each operator at another size, along the axes whose rows it treats independently.

A row is a slice along one axis. If rows are independent, then choosing rows of the operands chooses
the same rows of the result, however many are chosen.
"""

import functools
from typing import Any

import torch

from neuri.libraries.torch.relations.ways.substitutes import (
    EachOperator,
    operands_of,
    with_operands,
)


def take(x: torch.Tensor, axis: int, rows: torch.Tensor) -> torch.Tensor:
    """The axes keep their order in memory, so that a channels-last tensor stays one."""
    order = sorted(range(x.ndim), key=lambda each: -x.stride(each))
    chosen = x.permute(order).index_select(order.index(axis), rows)
    return chosen.permute([order.index(each) for each in range(x.ndim)])


def gaps(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Each element's relative difference, from 0 to 1."""
    x, y = (each if each.is_complex() else each.double() for each in (x, y))
    gap = ((x - y).abs() / (x.abs() + y.abs() + 1e-4)).nan_to_num(1.0)
    return gap.masked_fill((x == y) | (x.isnan() & y.isnan()), 0)


@functools.lru_cache(64)
def shuffled_rows(extent: int, count: int) -> torch.Tensor:
    return torch.randint(extent, (count,), generator=torch.Generator().manual_seed(0))


class Rows:
    """One call of an operator, and one axis of its largest operand."""

    def __init__(self, operator: Any, args: Any, kwargs: Any, axis: int) -> None:
        self.operator, self.arguments, self.axis = operator, (args, kwargs), axis
        self.operands = operands_of(self.arguments)
        self.shape = max(self.operands, key=torch.Tensor.numel).shape
        self.extent = self.shape[axis]
        self.pointwise = torch.Tag.pointwise in operator.tags

    def axis_of(self, x: torch.Tensor) -> int | None:
        broadcast = self.axis - len(self.shape) + x.ndim
        axes = [broadcast] if self.pointwise else [self.axis, broadcast, *range(x.ndim)]
        return next((at for at in axes if 0 <= at < x.ndim and x.shape[at] == self.extent), None)

    def run(self, rows: torch.Tensor, arguments: Any = None) -> list[torch.Tensor]:
        """The results for those rows. There are none if the operator refuses that many."""

        def chosen(x: torch.Tensor) -> torch.Tensor:
            axis = self.axis_of(x)
            return x.clone() if axis is None else take(x, axis, rows)

        try:
            args, kwargs = with_operands(chosen, arguments or self.arguments)
            return operands_of(self.operator(*args, **kwargs))
        except (RuntimeError, IndexError, ValueError):
            return []

    def is_safe(self) -> bool:
        """Whether other rows keep the operands consistent. Inner kernels do not check that."""
        names = (each.name for each in self.operator._schema.arguments)
        dim = dict(zip(names, self.arguments[0], strict=False), **self.arguments[1]).get("dim")
        if {self.axis, self.axis - len(self.shape)} & {*(dim if isinstance(dim, list) else [dim])}:
            return False
        if all(x.shape == self.shape for x in self.operands) and len(self.operands) < 3:
            return True
        if any(x.shape.count(self.extent) > 1 for x in self.operands):
            return False
        batched = (x.ndim == len(self.shape) and self.axis_of(x) == 0 for x in self.operands)
        return "backward" not in self.operator.name() or all(batched)

    def independent(self, arguments: Any = None) -> dict[int, int] | None:
        """By a small experiment: for each result whose rows follow the operands', their axis."""
        few = torch.arange(self.extent if self.extent <= 64 else 5)
        # Rows must lie beyond each integer argument too, such as the diagonal of `triu`.
        numbers = operands_of(self.arguments, int)
        rows = few.repeat(1 + min(max(map(abs, numbers), default=0), 256) // len(few))
        # The first row is repeated most, which moves any statistic of all rows.
        rows = torch.cat([few.flip(0), rows, 0 * rows])
        before = self.run(few, arguments)
        after = self.run(rows, arguments) if before else []
        found = {}
        for number, (y, z) in enumerate(zip(before, after, strict=False)):
            grown = [at for at in range(y.ndim) if y.ndim == z.ndim and y.shape[at] != z.shape[at]]
            if [(y.shape[at], z.shape[at]) for at in grown] == [(len(few), len(rows))]:
                y, limit = y.index_select(grown[0], rows), 1e-2 if y.itemsize == 2 else 1e-4
                if y.numel() and (z.equal(y) or gaps(z, y).max() < limit):
                    found[number] = grown[0]
        return found if after else None

    def has_partner(self, given: torch.Tensor, other: torch.Tensor, number: int, axis: int) -> bool:
        """Whether the row that differs most changes in the company of some few other rows.

        The small experiment misses rows that depend on each other only if they match, as in `isin`.
        """
        by_row = gaps(given, other).movedim(axis, 0).reshape(self.extent, -1).amax(1)
        row = by_row.argmax()[None]
        if self.pointwise or self.extent <= 64 or by_row.max() < 1e-4:
            return False
        companies = [row.repeat(63), *torch.arange(self.extent).split(63)]
        runs = (self.run(torch.cat([row, rows])) for rows in companies)
        found = [run[number].select(axis, 0) for run in runs if run]
        return any(gaps(y, found[0]).max() > by_row.max() / 2 for y in found)

    def other_values(self) -> Any:
        """Zeros hide that rows depend on each other, and so do values below a threshold."""
        generator = torch.Generator().manual_seed(0)

        def other(x: torch.Tensor) -> torch.Tensor:
            values = torch.rand(x.shape, generator=generator) * 30 + 1
            return values.to(x.dtype) if x.is_floating_point() or x.is_complex() else x

        return with_operands(other, self.arguments)

    def in_large(
        self, results: list[torch.Tensor], axes: dict[int, int], elements: int
    ) -> dict[int, torch.Tensor]:
        """Three threads compute many copies of the rows, and the one that differs most is kept."""
        size = max(self.shape.numel(), *(y.numel() for y in results)) // self.extent
        # An odd count leaves a tail after any blocks.
        rows = shuffled_rows(self.extent, max(elements // size, 2 * self.extent) | 1)
        threads = torch.get_num_threads()
        torch.set_num_threads(3)
        large = self.run(rows)
        torch.set_num_threads(threads)
        changed = {}
        for number, axis in axes.items() if large else ():
            y, expected = large[number], take(results[number], axis, rows)
            if not y.equal(expected):
                worst = gaps(y, expected).movedim(axis, 0).reshape(len(rows), -1).amax(1).argmax()
                changed[number] = results[number].clone()
                changed[number].select(axis, int(rows[worst])).copy_(y.select(axis, int(worst)))
        return changed

    def in_slices(self, axes: dict[int, int], count: int) -> dict[int, torch.Tensor]:
        parts = [self.run(rows) for rows in torch.arange(self.extent).chunk(count)]
        joined = axes.items() if all(parts) else ()
        return {n: torch.cat([part[n] for part in parts], axis) for n, axis in joined}


def independent_rows(
    operator: Any, args: Any, kwargs: Any, results: list[torch.Tensor]
) -> list[Any]:
    """The outermost and the innermost independent axis, each with the results' axes for it."""
    x = max(operands_of((args, kwargs)), key=torch.Tensor.numel, default=torch.empty(0))
    if not x.numel() or not x.ndim:
        return []
    if torch.Tag.pointwise in operator.tags:
        if torch.is_grad_enabled() and x.dtype == torch.int64:
            return []  # Most of these only make the cotangents, at half of a run's cost.
        inner = min(range(x.ndim), key=lambda at: (x.shape[at] < 2, x.stride(at)))
        axes = {number: y.ndim - x.ndim + inner for number, y in enumerate(results)}
        fits = all(y.numel() and y.shape[inner - x.ndim] == x.shape[inner] for y in results)
        return [(Rows(operator, args, kwargs, inner), axes)] if fits else []
    found, waiting = [], [axis for axis in range(x.ndim) if x.shape[axis] > 1]
    for end in (0, -1):
        while waiting:
            rows = Rows(operator, args, kwargs, waiting.pop(end))
            if rows.is_safe() and (followed := rows.independent()):
                found.append((rows, followed))
                break
    return found


def kind_of(x: torch.Tensor) -> Any:
    return x.dtype, x.ndim, x.is_contiguous(), x.numel() > 32768


class Resized(EachOperator):
    """Small operands are repeated until they are large, and large ones are cut into slices."""

    def __init__(self, elements: int = 34000, slices: int = 37) -> None:
        super().__init__()
        self.elements, self.slices = elements, slices
        self.seen = {""}  # Each kind of call is tried once, since a loop may make hundreds.

    def again(self, operator: Any, args: Any, kwargs: Any, result: Any) -> Any:
        results = operands_of(result)
        if any(y.dtype == torch.complex32 or "float8" in str(y.dtype) for y in results):
            return None  # Too few operators take these.
        kind = repr((operator, with_operands(kind_of, (args, kwargs))))
        if kind in self.seen:
            return None
        self.seen.add(kind)
        for rows, axes in independent_rows(operator, args, kwargs, results):
            if rows.shape.numel() > 32768:  # From this size, threads share the work.
                changed = rows.in_slices(axes, self.slices)
            else:
                changed = rows.in_large(results, axes, self.elements)
            if any(rows.has_partner(results[n], y, n, axes[n]) for n, y in changed.items()):
                continue
            if changed and (
                rows.pointwise or rows.independent(rows.other_values()) in (None, axes)
            ):
                results = [changed.get(number, y) for number, y in enumerate(results)]
        parts = iter(results)
        return with_operands(lambda _: next(parts), result)
