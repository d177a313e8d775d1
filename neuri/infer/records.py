"""Turns traces into records: calls that are known to replay from their own recipes."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from neuri.graph.program import Ref, TensorType
from neuri.infer.examples import smaller_points
from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import NORMAL, Form, Query, Row, abstract, call_text, leaves, recipe_text
from neuri.infer.naming import name_parts
from neuri.infer.traits import Survey, survey, trait_texts
from neuri.infer.values import Domains, exact_recipes, find_domains, reseeded
from neuri.libraries.common.tracing import OPAQUE, Spelling, Trace
from neuri.rules.spec import DtypeRow, RuleSpec

T = TypeVar("T")

# These keep all of PyTorch near 40,000 records, which load in half a second. A suite keeps:
_PER_FORM = 48  # calls of a form in its main dtypes,
_PER_OTHER_DTYPE = 32  # calls in each further dtype, up to three of a form,
_PER_SPELLING = 5  # and this many calls in each other spelling.
# A larger call is too slow to be a seed of a campaign.
_RECORD_ELEMentries = 1 << 17
_OWN_STUDIES = 6  # How many of a form's calls get domains of their own. More keep literals.
_MOST_TENSORS, _HIGHEST_RANK = 32, 12  # Within what the formats hold, with `out=` added.


@dataclass(frozen=True)
class Sample:
    """A traced call, with recipes in place of its values."""

    form: Form
    query: Query
    needs: frozenset[int] = frozenset()
    shapes_vary: bool = False
    outputs: tuple[TensorType | None, ...] | None = None  # None if the library refuses it.


@dataclass(frozen=True)
class _Call:
    form: Form
    query: Query  # With the traced values.
    values: Sequence[NDArray[Any]]


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of the items, evenly spaced, with the first and the last."""
    if len(items) <= count:
        return list(items)
    return [items[index * (len(items) - 1) // max(count - 1, 1)] for index in range(count)]


def make_samples(executor: QueryExecutor, traces: Iterable[Trace]) -> list[Sample]:
    return _settle(executor, [_smaller(executor, call) for call in _select(traces)])


def make_records(executor: QueryExecutor, samples: Iterable[Sample]) -> list[RuleSpec]:
    """The valid samples, and a few of them in each other spelling."""
    valid = [sample for sample in samples if sample.outputs is not None]
    records = _records(executor, valid)
    by_api: dict[str, dict[Hashable, Sample]] = defaultdict(dict)
    for sample in valid:
        by_api[sample.form.api].setdefault(sample.form.key, sample)
    for api, forms in by_api.items():
        for spelling in executor.catalogue.spellings(api):
            # Many fail, as where an in-place result would not fit, so more are tried than kept.
            tried = spread(list(forms.values()), 4 * _PER_SPELLING)
            spelt = [each for sample in tried for each in _respell(sample, spelling)]
            records += spread(_records(executor, spelt), _PER_SPELLING)
    return records


def _select(traces: Iterable[Trace]) -> list[_Call]:
    """The distinct calls, within the caps."""
    forms: dict[Hashable, Form] = {}
    groups: dict[tuple[Hashable, tuple[str, ...]], dict[Hashable, tuple[Query, Trace]]] = {}
    for trace in traces:
        form, query = abstract(trace.node, trace.types)
        if len(query.row) > _MOST_TENSORS:
            continue
        forms.setdefault(form.key, form)
        calls = groups.setdefault((form.key, query.row), {})
        calls.setdefault((query.point, query.reals), (query, trace))
    chosen: list[tuple[Hashable, tuple[Query, Trace]]] = []
    others: dict[Hashable, list[tuple[Hashable, tuple[Query, Trace]]]] = defaultdict(list)
    main_rows: dict[Hashable, tuple[str, ...]] = {}
    for (key, row), calls in groups.items():
        main = main_rows.setdefault(key, row)
        if row[:1] == main[:1]:
            chosen += [(key, call) for call in spread(list(calls.values()), _PER_FORM)]
        else:
            others[forms[key].api, row[0]] += [(key, c) for c in spread([*calls.values()], 3)]
    chosen += [call for same in others.values() for call in spread(same, _PER_OTHER_DTYPE)]
    selected = []
    for key, (query, trace) in chosen:
        refs = [value for value, _ in leaves(trace.node) if isinstance(value, Ref)]
        values = [trace.values[ref.index] for ref in refs]
        selected.append(_Call(forms[key], query._replace(recipes=exact_recipes(values)), values))
    return selected


def _smaller(executor: QueryExecutor, call: _Call) -> _Call:
    """A large call with its tensors cut down, if it still works so. Otherwise the call itself."""
    form, point = call.form, call.query.point
    if form.elements(point) <= _RECORD_ELEMentries:
        return call
    options = []
    for smaller in sorted(smaller_points(form, point), key=form.elements):
        shapes = zip(call.values, form.shapes(smaller), strict=True)
        values = [np.asarray(array[tuple(map(slice, shape))]) for array, shape in shapes]
        query = call.query._replace(point=smaller, recipes=exact_recipes(values))
        options.append(_Call(form, query, values))
    return next((each for each in options if executor.one(form, each.query).passed), call)


def _settle(executor: QueryExecutor, calls: Sequence[_Call]) -> list[Sample]:
    """Replaces the traced values with the most general recipes that still work."""
    traced = executor.run([(call.form, call.query) for call in calls])
    samples = []
    groups: dict[tuple[str, Row], list[tuple[_Call, Sample]]] = defaultdict(list)
    for call, seen in zip(calls, traced, strict=True):
        sample = Sample(call.form, call.query, outputs=seen.outputs)
        if seen.passed:
            groups[call.form.skeleton, call.query.row].append((call, sample))
        else:
            plain = call.query._replace(recipes=(NORMAL,) * len(call.values))
            samples.append(replace(sample, query=plain))
    ascending: dict[str, dict[int, str]] = {}
    deadly: dict[Hashable, Domains] = {}  # Reused, since finding them crashed a worker.
    for (skeleton, _), group in groups.items():
        telling = max((call for call, _ in group), key=_informativeness)
        lost, alike = executor.lost_seconds, (telling.form.api, telling.query.row)
        domains = deadly.get(alike) or find_domains(
            executor, telling.form, telling.query, telling.values
        )
        if executor.lost_seconds > lost:
            deadly[alike] = domains
        # Only floats show that values were sorted on purpose, so later dtypes copy that need.
        found = {index: name for index, name in domains.needs.items() if name == "sorted"}
        domains.needs |= ascending.setdefault(skeleton, found)
        settled = [_with_domains(sample, call, domains) for call, sample in group]
        studies = _OWN_STUDIES
        replays = executor.run(
            [(s.form, reseeded(s.query, seed)) for s in settled for seed in (1, 9)]
        )
        for index, (call, exact) in enumerate(group):
            sample, seen_again = settled[index], replays[2 * index : 2 * index + 2]
            if not all(each.passed for each in seen_again):
                own = Domains(dict.fromkeys(range(len(call.values)), "literal"))
                if (studies := studies - 1) >= 0:
                    own = find_domains(executor, call.form, call.query, call.values)
                sample = _with_domains(exact, call, own)
            elif any(each.outputs != exact.outputs for each in seen_again):
                sample = replace(sample, shapes_vary=True)
            samples.append(sample)
    return samples


def _informativeness(call: _Call) -> tuple[int, int]:
    """A call shows what it needs best when none of its tensors is tiny, and none huge."""
    sizes = [array.size for array in call.values]
    return sum(min(size, 8) + 8 * bool(size) for size in sizes), -abs(sum(sizes) - 100)


def _with_domains(sample: Sample, call: _Call, domains: Domains) -> Sample:
    query = sample.query._replace(recipes=domains.recipes(call.values))
    needs = frozenset(domains.needs)
    return replace(sample, query=query, needs=needs, shapes_vary=domains.shapes_vary)


def _respell(sample: Sample, spelling: Spelling) -> Iterator[Sample]:
    form, query = sample.form, sample.query
    outputs = [output for output in sample.outputs or () if output]
    if form.node.layer or not outputs:
        return
    if spelling.kind != "out":
        yield replace(sample, form=Form(form.node._replace(api=spelling.api), form.ranks))
    elif "out" not in form.node.kwargs and not sample.shapes_vary:
        node, types = form.fill(query), form.types(query)
        refs = tuple(Ref(len(types) + index) for index in range(len(outputs)))
        kwargs = {**node.kwargs, "out": refs if len(refs) > 1 else refs[0]}
        form, wider = abstract(node._replace(kwargs=kwargs), [*types, *outputs])
        recipes = query.recipes + (NORMAL,) * len(outputs)
        yield replace(sample, form=form, query=wider._replace(recipes=recipes))


def _records(executor: QueryExecutor, samples: Sequence[Sample]) -> list[RuleSpec]:
    small = [sample for sample in samples if _elements(sample) <= _RECORD_ELEMentries]
    surveys = survey(executor, [(sample.form, reseeded(sample.query, 3)) for sample in small])
    return [
        _record(executor, sample, found)
        for sample, found in zip(small, surveys, strict=True)
        if found.plain.outputs is not None
        and len(found.plain.outputs) <= _MOST_TENSORS
        and all(output and len(output.shape) <= _HIGHEST_RANK for output in found.plain.outputs)
    ]


def _elements(sample: Sample) -> int:
    produced = sum(math.prod(output.shape) for output in sample.outputs or () if output)
    return max(sample.form.elements(sample.query.point), produced)


def _record(executor: QueryExecutor, sample: Sample, found: Survey) -> RuleSpec:
    form, query = sample.form, sample.query
    names = name_parts(form).tensors
    types = form.types(query)
    outputs = [output for output in found.plain.outputs or () if output]
    unknown = sample.shapes_vary or OPAQUE in found.traits
    recipes = {name: recipe_text(recipe) for name, recipe in zip(names, query.recipes, strict=True)}
    needs = {names[index]: recipes[names[index]] for index in sample.needs}
    row = tuple(kind.dtype for kind in types)
    return RuleSpec(
        "record",
        call_text(form.fill(query), lambda ref: names[ref.index]),
        {name: tuple(map(str, kind.shape)) for name, kind in zip(names, types, strict=True)},
        tuple(None if unknown else tuple(map(str, output.shape)) for output in outputs),
        (DtypeRow(row, tuple(output.dtype for output in outputs), found.grad),),
        needs=needs,
        prefers={name: text for name, text in recipes.items() if text != "normal()"},
        traits=(*trait_texts(found.traits, names), *executor.catalogue.declared_traits(form.api)),
    )
