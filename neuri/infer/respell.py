"""Reuses a function's rules for its aliases and its method, in-place and `out=` spellings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from neuri.infer.calibrate import Calibrator
from neuri.infer.draws import Draw, draw
from neuri.infer.forms import Row
from neuri.infer.lab import Lab
from neuri.infer.records import spread
from neuri.libraries.common.tracing import Spelling
from neuri.rules.entry import DtypeRow, Entry, evaluate

# A spelling reaches the function's kernels, so some of its entries are enough, and all of them
# would treble the time that loading takes.
_ENTRIES = {"same": 24, "in_place": 36, "out": 12}
_DRAWS, _EDGES = 2, 3


def respell(lab: Lab, entries: Sequence[Entry], random: Random) -> Iterator[Entry]:
    by_api = defaultdict(list)
    for entry in entries:
        by_api[entry.api].append(entry)
    for api, own in by_api.items():
        for spelling in lab.catalogue.spellings(api):
            spelt = spread(
                [new for old in own if (new := _spell(old, spelling))], _ENTRIES[spelling.kind]
            )
            if spelling.kind == "same":
                yield from _alike(lab, spelt, random)
                continue
            calibrator = Calibrator(lab, random)
            for entry in spelt:
                calibrator.add(entry, _DRAWS, _EDGES)
            results = calibrator.results()
            yield from map(_without_gradients, results) if spelling.kind == "out" else results


def _without_gradients(entry: Entry) -> Entry:
    """An `out=` form that bears a gradient does so by accident, for some arguments only."""
    return replace(entry, rows=tuple(row._replace(grad=False) for row in entry.rows))


def _alike(lab: Lab, entries: Sequence[Entry], random: Random) -> Iterator[Entry]:
    """Those that hold under their new name, without any dtype that only the old name takes."""
    refused: dict[str, set[Row]] = {}
    for entry in entries:
        drawn = draw(lab.library.name, entry, _DRAWS, [], random)
        seen = lab.run([(each.form, each.probe) for each in drawn])
        if not drawn or not all(map(Draw.foretold, drawn, seen)):
            continue
        if entry.call not in refused:
            rich = max(drawn, key=lambda each: each.richness)
            rows = [row for row in entry.rows if len(set(row.inputs)) < 2]
            seen = lab.each(rich.form, (rich.probe._replace(row=row.inputs) for row in rows))
            pairs = zip(rows, seen, strict=True)
            refused[entry.call] = {row.inputs for row, each in pairs if each.dtypes != row.outputs}
        if rows := [row for row in entry.rows if row.inputs not in refused[entry.call]]:
            yield replace(entry, rows=tuple(rows))


def _spell(entry: Entry, spelling: Spelling) -> Entry | None:
    call = spelling.api + entry.call.removeprefix(entry.api)
    if spelling.kind == "same":
        return replace(entry, call=call)
    shapes = [shape for shape in entry.yields if shape is not None]
    if not shapes or len(shapes) < len(entry.yields) or "out=" in call:
        return None
    if spelling.kind == "out":
        return _with_out(entry, shapes)
    first = next(iter(entry.tensors.values()), None)
    if first is None or len(shapes) > 1 or len(first) != len(shapes[0]):
        return None
    unchanged = (
        f"{old} == ({new})" for old, new in zip(first, shapes[0], strict=True) if old != new
    )
    entry = replace(entry, call=call, yields=(first,)).requiring(unchanged)
    return entry if entry.examples else None


def _with_out(entry: Entry, shapes: list[tuple[str, ...]]) -> Entry:
    names = ["out"] if len(shapes) == 1 else [f"out{index}" for index in range(len(shapes))]
    symbols = entry.examples[0]
    tensors = {}
    defined: dict[str, str] = {}
    for name, shape in zip(names, shapes, strict=True):
        # An extent that is just a number or another tensor's extent needs no symbol of its own.
        tensors[name] = tuple(
            extent if extent.isdigit() or extent in symbols else f"{name}_{axis}"
            for axis, extent in enumerate(shape)
        )
        defined |= {own: e for own, e in zip(tensors[name], shape, strict=True) if own != e}
    target = names[0] if len(names) == 1 else f"({', '.join(names)})"
    return replace(
        entry,
        call=f"{entry.call[:-1]}{', ' * (not entry.call.endswith('()'))}out={target})",
        tensors=entry.tensors | tensors,
        yields=tuple(tensors.values()),
        requires=entry.requires + tuple(f"{own} == ({text})" for own, text in defined.items()),
        examples=tuple(
            example | {own: evaluate(text, example) or 0 for own, text in defined.items()}
            for example in entry.examples
        ),
        rows=tuple(DtypeRow(row.inputs + row.outputs, row.outputs) for row in entry.rows),
    )
