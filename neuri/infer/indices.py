"""Value domains that follow the shapes: above all, the range of an index."""

from collections import Counter
from dataclasses import replace

from neuri.graph.program import Call
from neuri.infer._synthesis import UNDEFINED
from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import Point
from neuri.infer.learn import Learned
from neuri.infer.records import Sample, spread
from neuri.infer.terms import bracketed, evaluator, vocabulary
from neuri.infer.values import reseeded, with_recipe
from neuri.libraries.common.recipes import RANGES

_TIED_TO_SHAPE = ("literal", *RANGES)
_POINTS = 6  # At which a bound is looked for.
_UNBOUNDED = 5  # The range of a count, where more only means a larger output.


def for_any_shape(executor: QueryExecutor, sample: Sample) -> Sample | None:
    """The sample with one value throughout each tensor whose values suit only its own shape."""
    query = sample.query
    for index in sorted(sample.needs):
        recipe = query.recipes[index]
        if recipe.name not in _TIED_TO_SHAPE:
            continue
        values = [v for v in recipe.args[: None if recipe.name == "literal" else 1] if v == v]
        fills = [Call("full", (value,)) for value in dict.fromkeys((0, 1, *values[:1]))]
        seen = executor.each(sample.form, (with_recipe(query, [index], fill) for fill in fills))
        working = [fill for fill, each in zip(fills, seen, strict=True) if each.passed]
        if not working:
            return None
        query = with_recipe(query, [index], working[0])
    return replace(sample, query=query)


def with_ranges(
    executor: QueryExecutor, sample: Sample, learned: Learned
) -> tuple[Sample, list[str]]:
    """Widens each such value to a range with a bound in the symbols. Also gives its constraints."""
    query, constraints = sample.query, []
    floating = sample.form.floating(query.row)
    for index in sorted(sample.needs.difference(floating)):
        if query.recipes[index].name != "full":
            continue
        low = query.recipes[index].args[0]
        if sample.shapes_vary:
            bounds: tuple[object, object] | None = (low, low + _UNBOUNDED)
        else:
            bounds = _find_range(executor, learned, index, low)
            constraints += [f"{bracketed(str(bounds[1]))} >= {low + 1}"] if bounds else []
        if bounds:
            query = with_recipe(query, [index], Call("integers", bounds))
    return replace(sample, query=query), constraints


def _find_range(
    executor: QueryExecutor, learned: Learned, index: int, low: int
) -> tuple[str, str] | None:
    """The term at which the library starts to refuse. None if it never does, or at no term."""
    law, examples = learned.law, learned.examples
    form, passing = examples.form, examples.passing()
    usable = [
        p
        for p in passing
        if not law.broken(p) and not examples.is_empty(p) and max(p, default=0) < 16
    ]
    # Extents that differ tell the candidates apart.
    usable = sorted(usable, key=lambda point: -len(set(point)))[: 4 * _POINTS]
    points = spread(usable, _POINTS)
    words = vocabulary(form, law.symbols, examples.axes)
    terms = tuple(dict.fromkeys((*law.symbols, *words.terms, *law.extents, "1")))
    terms += tuple(f"{bracketed(term)} + 1" for term in terms)
    evaluate = evaluator(law.symbols, terms)

    def works(trials: list[tuple[Point, Call]]) -> list[bool]:
        queries = (with_recipe(examples.query._replace(point=p), [index], r) for p, r in trials)
        return [seen.passed for seen in executor.each(form, (reseeded(p, 0) for p in queries))]

    def fill(value: int) -> Call:
        return Call("full", (value,))

    alive = list(range(len(terms)))
    sharp: Counter[int] = Counter()
    for point in points:
        values = evaluate(point)
        bounds = sorted({values[term] for term in alive if values[term] > low} - {UNDEFINED})
        results = works([(point, fill(v)) for bound in bounds for v in (bound - 1, bound)])
        safe = {bound: not results[2 * i + 1] for i, bound in enumerate(bounds) if results[2 * i]}
        alive = [term for term in alive if values[term] in safe]
        sharp.update(term for term in alive if safe[values[term]])
    # A value just past the bound can be valid too, as a loss's `ignore_index` is.
    alive = [term for term in alive if 2 * sharp[term] > len(points)]
    if not alive:
        return None
    alive.sort(key=lambda term: -sharp[term])
    high = terms[alive[0]]
    bounds = [evaluate(point)[alive[0]] for point in points]
    wraps = all(
        works([(p, fill(v)) for p, b in zip(points, bounds, strict=True) for v in (-b, -1)])
    )
    return f"0 - {bracketed(high)}" if wraps else str(low), high
