"""Measures a rule's dtypes, float ranges and traits, and checks it on fresh calls.

If the library contradicts a rule at an edge, such as an extent of 0, a new constraint excludes
that edge. If it does so in one row of dtypes, that row goes. Any other mistake drops the rule.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from random import Random

from neuri.infer import dtypes
from neuri.infer.draws import Draw, draw, edges
from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import Query, Row, recipe_text
from neuri.infer.traits import survey, trait_texts
from neuri.infer.values import SPECIAL, ZEROS, find_preferences, with_recipe
from neuri.infer.worker import Answer
from neuri.libraries.common.tracing import OPAQUE, Trait
from neuri.rules.spec import DtypeRow, Real, RuleSpec

_ROUNDS = 4  # Of tightening a rule, before it is given up.
_OTHER_DTYPES = ("int64", "complex64", "bool")  # For a template whose operator takes no float32.


@dataclass
class _Shared:
    """What is measured once for all the ranks of a call."""

    rows: dict[Row, DtypeRow]
    reals: list[Real]
    traits: set[Trait]
    prefers: dict[str, str]


class Calibrator:
    """Takes the rules of one API. `results` has those that hold, once all have been added."""

    def __init__(self, executor: QueryExecutor, random: Random) -> None:
        self._executor = executor
        self._random = random
        self._shared: dict[Hashable, _Shared] = {}
        self._variants: Counter[Hashable] = Counter()
        self._base_rows: dict[Hashable, Row] = {}
        self._kept: list[tuple[RuleSpec, _Shared]] = []

    def add(self, rule: RuleSpec, draws: int, most_edges: int | None = None) -> RuleSpec | None:
        """The rule with its final constraints. With several rows, only those are tried."""
        ranks = tuple(map(len, rule.tensors.values()))
        self._variants[rule.call, ranks] += 1
        variant = self._variants[rule.call, ranks]
        if base := self._base_rows.get((rule.call, rule.rows)):
            rule = _with_base_row(rule, base)
        # If only the backward pass fails at an edge, a second rule without gradients keeps it.
        forward_only: list[tuple[RuleSpec, _Shared]] = []
        for _ in range(_ROUNDS):
            at = edges(rule, self._random)
            if most_edges is not None:
                at = self._random.sample(at, min(most_edges, len(at)))
            drawn = draw(self._executor.library.name, rule, draws, at, self._random)
            if not drawn:
                return None
            seen = self._executor.run(
                [(each.form, each.query._replace(watch=True)) for each in drawn]
            )
            good = [(d, each) for d, each in zip(drawn, seen, strict=True) if d.predicted(each)]
            if not good:
                if base or len(rule.rows) > 1 or not (base := self._other_base(rule, drawn)):
                    return None
                rule = _with_base_row(rule, base)
                continue
            wrong = [d for d, each in zip(drawn, seen, strict=True) if not d.predicted(each)]
            if not wrong:
                if any(OPAQUE in each.traits for each in seen):
                    return None
                shared = self._measure(rule, variant, good)
                if not shared.rows:
                    return None
                failures = self._vary(rule, shared, drawn)
                if not failures:
                    self._kept += [(rule, shared), *forward_only]
                    return rule
                wrong = [each for each, _ in failures]
                if not forward_only and all(query.gradients for _, query in failures):
                    rows = {key: row._replace(grad=False) for key, row in shared.rows.items()}
                    forward_only.append((rule, replace(shared, rows=rows)))
            remedies = [each.remedy for each in wrong if each.remedy]
            rule = rule.requiring(remedies)
            if not remedies or not rule.examples:
                return None
        return None

    def results(self) -> list[RuleSpec]:
        return [
            replace(
                rule,
                rows=tuple(shared.rows.values()),
                reals=dict(zip(rule.reals, shared.reals, strict=True)),
                prefers=shared.prefers,
                traits=(
                    *trait_texts(shared.traits, list(rule.tensors)),
                    *self._executor.catalogue.declared_traits(rule.api),
                ),
            )
            for rule, shared in self._kept
            if shared.rows
        ]

    def _other_base(self, rule: RuleSpec, drawn: Sequence[Draw]) -> Row | None:
        rich = max(drawn, key=lambda each: each.richness)
        rows = [dtypes.recast(rich.query.row, dtype, ()) for dtype in _OTHER_DTYPES]
        working = rich.working_rows(self._executor, rows)
        return self._base_rows.setdefault((rule.call, rule.rows), working[0]) if working else None

    def _measure(self, rule: RuleSpec, variant: int, good: list[tuple[Draw, Answer]]) -> _Shared:
        rich, seen = max(good, key=lambda pair: pair[0].richness)
        # A 0-d tensor takes less part in promotion than others do.
        scalars = tuple(rank == 0 for rank in rich.form.ranks)
        key = (
            rule.call,
            variant,
            scalars,
            rich.query.row,
            seen.dtypes,
            *rule.needs,
            *rule.reals.values(),
        )
        if key not in self._shared:
            self._shared[key] = self._measure_anew(rule, rich, [each for each, _ in good])
        shared = self._shared[key]
        for each, answer in good:
            if not each.empty:
                shared.traits |= answer.traits
        inner = rich.query._replace(reals=tuple(real.inner for real in shared.reals))
        if inner != rich.query and not rich.predicted(self._executor.one(rich.form, inner)):
            # This rank works only because its traced floats make the call do nothing.
            return replace(shared, reals=[real.pinned() for real in shared.reals])
        return shared

    def _measure_anew(self, rule: RuleSpec, rich: Draw, drawn: Sequence[Draw]) -> _Shared:
        executor, form, names = self._executor, rich.form, list(rule.tensors)
        bound = [index for index, name in enumerate(names) if name in rule.needs]
        traits = survey(executor, [(form, rich.query)])[0].traits
        reals = dtypes.measure_reals(executor, rich, list(rule.reals.values()))
        floating = form.floating(rich.query.row)
        indices = [form.columns[index] for index in bound if index not in floating]
        given = [row.inputs for row in rule.rows]
        rows = given if len(given) > 1 else dtypes.candidate_rows(executor, rich, indices)
        awkward = _awkward_queries(drawn, reals, traits)
        measured = dtypes.measure_rows(executor, rich, awkward, rows, bound, traits)
        prefers = rule.prefers
        if not prefers and len(given) == 1:
            preferred = find_preferences(executor, form, rich.query, bound)
            prefers = {names[index]: recipe_text(recipe) for index, recipe in preferred.items()}
        return _Shared(measured, reals, traits, prefers)

    def _vary(
        self, rule: RuleSpec, shared: _Shared, drawn: Sequence[Draw]
    ) -> list[tuple[Draw, Query]]:
        """Runs each draw in other dtypes, strides and values. Gives those needing a constraint."""
        form, random = drawn[0].form, self._random
        rows = list(shared.rows.values())
        free = [index for index, name in enumerate(rule.tensors) if name not in rule.needs]
        movable = tuple(i for i in range(len(form.ranks)) if ("contiguous", i) not in shared.traits)

        def varied(query: Query, row: DtypeRow, manner: int) -> Query:
            query = query._replace(row=row.inputs)
            floating = form.floating(row.inputs)
            if manner == 0 and row.grad:
                tracked = tuple(i for i in floating if ("fixed", i) not in shared.traits)
                return query._replace(gradients=tracked)
            if manner <= 1:
                return query._replace(strided=movable)
            if manner == 2:
                query = with_recipe(query, free, ZEROS)
                return with_recipe(query, [i for i in free if i in floating], SPECIAL)
            return query._replace(
                reals=tuple(random.choice((*real, real.inner)) for real in shared.reals)
            )

        trials = []
        for each in drawn:
            first = random.randrange(4)
            usual = 0 if each.remedy else first
            trials.append((each, rows[0], varied(each.query, rows[0], usual)))
            row = random.choice(rows)
            trials.append((each, row, varied(each.query, row, first)))
        wrong = []
        seen = self._executor.each(form, (query for _, _, query in trials))
        for (each, row, query), answer in zip(trials, seen, strict=True):
            if each.predicted(answer) and answer.dtypes == row.outputs:
                continue
            if answer.fault:  # The call is valid, and campaigns should meet the fault.
                continue
            exotic = not set(row.inputs) <= set(dtypes.COMMON)
            if each.remedy and not exotic and (each.empty or row is rows[0]):
                wrong.append((each, query))
            elif query.gradients and row.inputs in shared.rows and self._runs(each, row):
                shared.rows[row.inputs] = row._replace(grad=False)
            elif row is not rows[0]:
                shared.rows.pop(row.inputs, None)
            elif query.strided:
                shared.traits.update(("contiguous", index) for index in query.strided)
            elif query.reals != each.query.reals:
                shared.reals = [real.pinned() for real in shared.reals]
            else:
                wrong.append((each, query))
        return wrong

    def _runs(self, drawn: Draw, row: DtypeRow) -> bool:
        return bool(drawn.working_rows(self._executor, [row.inputs]))


def _with_base_row(rule: RuleSpec, row: Row) -> RuleSpec:
    return replace(rule, rows=(rule.rows[0]._replace(inputs=row),))


def _awkward_queries(drawn: Sequence[Draw], reals: list[Real], traits: set[Trait]) -> list[Query]:
    """Queries that each row of dtypes must pass: with strides, and with extreme numbers."""
    form = drawn[0].form
    first = form.extent_count
    ranked = sorted(drawn, key=lambda each: each.richness, reverse=True)
    full = [each.query for each in ranked if not each.empty] or [drawn[0].query]
    least = min(full, key=lambda query: min(query.point[first:], default=0))
    movable = tuple(i for i in range(len(form.ranks)) if ("contiguous", i) not in traits)
    queries = [least._replace(strided=movable, reals=tuple(real.low for real in reals))]
    places = range(first, len(least.point))
    zeros = (next((query for query in full if query.point[i] == 0), least) for i in places[:3])
    others = {query.point: query for query in zeros if query is not least}
    highs = tuple(real.high for real in reals)
    queries += [p._replace(reals=highs) for p in others.values() or [least] * bool(reals)]
    greatest = max(full, key=lambda query: sum(value > 1 for value in query.point[first:]))
    if reals or greatest is not least:
        queries.append(greatest._replace(reals=tuple(real.inner for real in reals)))
    return queries
