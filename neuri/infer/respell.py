"""Reuses a function's rules for its aliases and its method, in-place and `out=` spellings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from neuri.infer.calibrate import Calibrator
from neuri.infer.draws import Draw, draw
from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import Row
from neuri.infer.records import spread
from neuri.libraries.common.tracing import Spelling
from neuri.rules.spec import DtypeRow, RuleSpec, evaluate

# A spelling reaches the function's kernels, so some of its rules are enough, and all of them
# would treble the time that loading takes.
_ENTRIES = {"same": 24, "in_place": 36, "out": 12}
_DRAWS, _EDGES = 2, 3


def respell(
    executor: QueryExecutor, rules: Sequence[RuleSpec], random: Random
) -> Iterator[RuleSpec]:
    by_api = defaultdict(list)
    for rule in rules:
        by_api[rule.api].append(rule)
    for api, own in by_api.items():
        for spelling in executor.catalogue.spellings(api):
            spelt = spread(
                [new for old in own if (new := _spell(old, spelling))], _ENTRIES[spelling.kind]
            )
            if spelling.kind == "same":
                yield from _alike(executor, spelt, random)
                continue
            calibrator = Calibrator(executor, random)
            for rule in spelt:
                calibrator.add(rule, _DRAWS, _EDGES)
            results = calibrator.results()
            yield from map(_without_gradients, results) if spelling.kind == "out" else results


def _without_gradients(rule: RuleSpec) -> RuleSpec:
    """Drops `grad`: an `out=` form that allows gradients does so only for some arguments."""
    return replace(rule, rows=tuple(row._replace(grad=False) for row in rule.rows))


def _alike(
    executor: QueryExecutor, rules: Sequence[RuleSpec], random: Random
) -> Iterator[RuleSpec]:
    """The rules that hold under the alias, without the dtypes that only the function takes."""
    refused: dict[str, set[Row]] = {}
    for rule in rules:
        drawn = draw(executor.library.name, rule, _DRAWS, [], random)
        seen = executor.run([(each.form, each.query) for each in drawn])
        if not drawn or not all(map(Draw.predicted, drawn, seen)):
            continue
        if rule.call not in refused:
            rich = max(drawn, key=lambda each: each.richness)
            rows = [row for row in rule.rows if len(set(row.inputs)) < 2]
            seen = executor.each(rich.form, (rich.query._replace(row=row.inputs) for row in rows))
            pairs = zip(rows, seen, strict=True)
            refused[rule.call] = {row.inputs for row, each in pairs if each.dtypes != row.outputs}
        if rows := [row for row in rule.rows if row.inputs not in refused[rule.call]]:
            yield replace(rule, rows=tuple(rows))


def _spell(rule: RuleSpec, spelling: Spelling) -> RuleSpec | None:
    call = spelling.api + rule.call.removeprefix(rule.api)
    if spelling.kind == "same":
        return replace(rule, call=call)
    shapes = [shape for shape in rule.yields if shape is not None]
    if not shapes or len(shapes) < len(rule.yields) or "out=" in call:
        return None
    if spelling.kind == "out":
        return _with_out(rule, shapes)
    first = next(iter(rule.tensors.values()), None)
    if first is None or len(shapes) > 1 or len(first) != len(shapes[0]):
        return None
    unchanged = (
        f"{old} == ({new})" for old, new in zip(first, shapes[0], strict=True) if old != new
    )
    rule = replace(rule, call=call, yields=(first,)).requiring(unchanged)
    return rule if rule.examples else None


def _with_out(rule: RuleSpec, shapes: list[tuple[str, ...]]) -> RuleSpec:
    names = ["out"] if len(shapes) == 1 else [f"out{index}" for index in range(len(shapes))]
    symbols = rule.examples[0]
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
        rule,
        call=f"{rule.call[:-1]}{', ' * (not rule.call.endswith('()'))}out={target})",
        tensors=rule.tensors | tensors,
        yields=tuple(tensors.values()),
        requires=rule.requires + tuple(f"{own} == ({text})" for own, text in defined.items()),
        examples=tuple(
            example | {own: evaluate(text, example) or 0 for own, text in defined.items()}
            for example in rule.examples
        ),
        rows=tuple(DtypeRow(row.inputs + row.outputs, row.outputs) for row in rule.rows),
    )
