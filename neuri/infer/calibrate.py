"""Measures an entry's dtypes, float ranges and traits, and checks it on fresh calls.

An entry that the library contradicts at an edge loses that edge, or the dtype row at fault. One
that it contradicts anywhere else is dropped.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from random import Random

from neuri.infer import dtypes
from neuri.infer.bench import Observation
from neuri.infer.draws import Draw, draw, edges
from neuri.infer.forms import Probe, Row, recipe_text
from neuri.infer.lab import Lab
from neuri.infer.traits import survey, trait_texts
from neuri.infer.values import SPECIAL, ZEROS, find_preferences, with_recipe
from neuri.libraries.common.tracing import OPAQUE, Trait
from neuri.rules.entry import DtypeRow, Entry, Real

_ROUNDS = 4  # Of tightening an entry, before it is given up.
_OTHER_DTYPES = ("int64", "complex64", "bool")  # For a template whose operator takes no float32.


@dataclass
class _Shared:
    """What is measured once for all the ranks of a call."""

    rows: dict[Row, DtypeRow]
    reals: list[Real]
    traits: set[Trait]
    prefers: dict[str, str]


class Calibrator:
    """Takes the entries of one API. `results` has those that hold, once all have been added."""

    def __init__(self, lab: Lab, random: Random) -> None:
        self._lab = lab
        self._random = random
        self._shared: dict[Hashable, _Shared] = {}
        self._variants: Counter[Hashable] = Counter()
        self._base_rows: dict[Hashable, Row] = {}
        self._kept: list[tuple[Entry, _Shared]] = []

    def add(self, entry: Entry, draws: int, most_edges: int | None = None) -> Entry | None:
        """The entry with its final constraints. With several rows, only those are tried."""
        ranks = tuple(map(len, entry.tensors.values()))
        self._variants[entry.call, ranks] += 1
        variant = self._variants[entry.call, ranks]
        if base := self._base_rows.get((entry.call, entry.rows)):
            entry = _with_base_row(entry, base)
        # An edge that only the backward pass cannot bear stays open in a second entry.
        forward_only: list[tuple[Entry, _Shared]] = []
        for _ in range(_ROUNDS):
            at = edges(entry, self._random)
            if most_edges is not None:
                at = self._random.sample(at, min(most_edges, len(at)))
            drawn = draw(self._lab.library.name, entry, draws, at, self._random)
            if not drawn:
                return None
            seen = self._lab.run([(each.form, each.probe._replace(watch=True)) for each in drawn])
            good = [(d, each) for d, each in zip(drawn, seen, strict=True) if d.foretold(each)]
            if not good:
                if base or len(entry.rows) > 1 or not (base := self._other_base(entry, drawn)):
                    return None
                entry = _with_base_row(entry, base)
                continue
            wrong = [d for d, each in zip(drawn, seen, strict=True) if not d.foretold(each)]
            if not wrong:
                if any(OPAQUE in each.traits for each in seen):
                    return None
                shared = self._measure(entry, variant, good)
                if not shared.rows:
                    return None
                failures = self._vary(entry, shared, drawn)
                if not failures:
                    self._kept += [(entry, shared), *forward_only]
                    return entry
                wrong = [each for each, _ in failures]
                if not forward_only and all(probe.gradients for _, probe in failures):
                    rows = {key: row._replace(grad=False) for key, row in shared.rows.items()}
                    forward_only.append((entry, replace(shared, rows=rows)))
            remedies = [each.remedy for each in wrong if each.remedy]
            entry = entry.requiring(remedies)
            if not remedies or not entry.examples:
                return None
        return None

    def results(self) -> list[Entry]:
        return [
            replace(
                entry,
                rows=tuple(shared.rows.values()),
                reals=dict(zip(entry.reals, shared.reals, strict=True)),
                prefers=shared.prefers,
                traits=(
                    *trait_texts(shared.traits, list(entry.tensors)),
                    *self._lab.catalogue.declared_traits(entry.api),
                ),
            )
            for entry, shared in self._kept
            if shared.rows
        ]

    def _other_base(self, entry: Entry, drawn: Sequence[Draw]) -> Row | None:
        rich = max(drawn, key=lambda each: each.richness)
        rows = [dtypes.recast(rich.probe.row, dtype, ()) for dtype in _OTHER_DTYPES]
        seen = self._lab.each(rich.form, (rich.probe._replace(row=row) for row in rows))
        for row, each in zip(rows, seen, strict=True):
            if rich.foretold(each):
                return self._base_rows.setdefault((entry.call, entry.rows), row)
        return None

    def _measure(self, entry: Entry, variant: int, good: list[tuple[Draw, Observation]]) -> _Shared:
        rich, seen = max(good, key=lambda pair: pair[0].richness)
        # A 0-d tensor takes less part in promotion than others do.
        scalars = tuple(rank == 0 for rank in rich.form.ranks)
        key = (
            entry.call,
            variant,
            scalars,
            rich.probe.row,
            seen.dtypes,
            *entry.needs,
            *entry.reals.values(),
        )
        if key not in self._shared:
            self._shared[key] = self._measure_anew(entry, rich, [each for each, _ in good])
        shared = self._shared[key]
        for each, observation in good:
            if not each.empty:
                shared.traits |= observation.traits
        inner = rich.probe._replace(reals=tuple(real.inner for real in shared.reals))
        if inner != rich.probe and not rich.foretold(self._lab.one(rich.form, inner)):
            # This rank works only because its traced floats make the call do nothing.
            return replace(shared, reals=[real.pinned() for real in shared.reals])
        return shared

    def _measure_anew(self, entry: Entry, rich: Draw, drawn: Sequence[Draw]) -> _Shared:
        lab, form, names = self._lab, rich.form, list(entry.tensors)
        bound = [index for index, name in enumerate(names) if name in entry.needs]
        traits = survey(lab, [(form, rich.probe)])[0].traits
        reals = dtypes.measure_reals(lab, rich, list(entry.reals.values()))
        floating = form.floating(rich.probe.row)
        indices = [form.columns[index] for index in bound if index not in floating]
        given = [row.inputs for row in entry.rows]
        rows = given if len(given) > 1 else dtypes.candidate_rows(lab, rich, indices)
        awkward = _awkward_probes(drawn, reals, traits)
        measured = dtypes.measure_rows(lab, rich, awkward, rows, bound, traits)
        prefers = entry.prefers
        if not prefers and len(given) == 1:
            preferred = find_preferences(lab, form, rich.probe, bound)
            prefers = {names[index]: recipe_text(recipe) for index, recipe in preferred.items()}
        return _Shared(measured, reals, traits, prefers)

    def _vary(
        self, entry: Entry, shared: _Shared, drawn: Sequence[Draw]
    ) -> list[tuple[Draw, Probe]]:
        """Runs each draw in other dtypes and manners. Gives those that need a constraint."""
        form, random = drawn[0].form, self._random
        rows = list(shared.rows.values())
        free = [index for index, name in enumerate(entry.tensors) if name not in entry.needs]
        movable = tuple(i for i in range(len(form.ranks)) if ("contiguous", i) not in shared.traits)

        def varied(probe: Probe, row: DtypeRow, manner: int) -> Probe:
            probe = probe._replace(row=row.inputs)
            floating = form.floating(row.inputs)
            if manner == 0 and row.grad:
                tracked = tuple(i for i in floating if ("fixed", i) not in shared.traits)
                return probe._replace(gradients=tracked)
            if manner <= 1:
                return probe._replace(strided=movable)
            if manner == 2:
                probe = with_recipe(probe, free, ZEROS)
                return with_recipe(probe, [i for i in free if i in floating], SPECIAL)
            return probe._replace(
                reals=tuple(random.choice((*real, real.inner)) for real in shared.reals)
            )

        trials = []
        for each in drawn:
            first = random.randrange(4)
            usual = 0 if each.remedy else first
            trials.append((each, rows[0], varied(each.probe, rows[0], usual)))
            row = random.choice(rows)
            trials.append((each, row, varied(each.probe, row, first)))
        wrong = []
        seen = self._lab.each(form, (probe for _, _, probe in trials))
        for (each, row, probe), observation in zip(trials, seen, strict=True):
            if each.foretold(observation) and observation.dtypes == row.outputs:
                continue
            if observation.fault:  # The call is valid, and campaigns should meet the fault.
                continue
            exotic = not set(row.inputs) <= set(dtypes.COMMON)
            if each.remedy and not exotic and (each.empty or row is rows[0]):
                wrong.append((each, probe))
            elif probe.gradients and row.inputs in shared.rows and self._runs(each, row):
                shared.rows[row.inputs] = row._replace(grad=False)
            elif row is not rows[0]:
                shared.rows.pop(row.inputs, None)
            elif probe.strided:
                shared.traits.update(("contiguous", index) for index in probe.strided)
            elif probe.reals != each.probe.reals:
                shared.reals = [real.pinned() for real in shared.reals]
            else:
                wrong.append((each, probe))
        return wrong

    def _runs(self, drawn: Draw, row: DtypeRow) -> bool:
        return drawn.foretold(self._lab.one(drawn.form, drawn.probe._replace(row=row.inputs)))


def _with_base_row(entry: Entry, row: Row) -> Entry:
    return replace(entry, rows=(entry.rows[0]._replace(inputs=row),))


def _awkward_probes(drawn: Sequence[Draw], reals: list[Real], traits: set[Trait]) -> list[Probe]:
    """Every row must bear these: strides, and the extremes of the integers and floats."""
    form = drawn[0].form
    first = form.extent_count
    ranked = sorted(drawn, key=lambda each: each.richness, reverse=True)
    full = [each.probe for each in ranked if not each.empty] or [drawn[0].probe]
    least = min(full, key=lambda probe: min(probe.point[first:], default=0))
    movable = tuple(i for i in range(len(form.ranks)) if ("contiguous", i) not in traits)
    probes = [least._replace(strided=movable, reals=tuple(real.low for real in reals))]
    places = range(first, len(least.point))
    zeros = (next((probe for probe in full if probe.point[i] == 0), least) for i in places[:3])
    others = {probe.point: probe for probe in zeros if probe is not least}
    highs = tuple(real.high for real in reals)
    probes += [p._replace(reals=highs) for p in others.values() or [least] * bool(reals)]
    greatest = max(full, key=lambda probe: sum(value > 1 for value in probe.point[first:]))
    if reals or greatest is not least:
        probes.append(greatest._replace(reals=tuple(real.inner for real in reals)))
    return probes
