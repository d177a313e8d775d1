"""Infers all the rules of one operator."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest
from random import Random

from neuri.graph import Graph
from neuri.infer import worker
from neuri.infer.calibrate import Calibrator
from neuri.infer.executor import GaveUp, QueryExecutor
from neuri.infer.forms import Point, leaves
from neuri.infer.indices import for_any_shape, with_ranges
from neuri.infer.learn import Learned, Learner
from neuri.infer.records import Sample
from neuri.infer.respell import respell
from neuri.infer.variants import other_literals, other_ranks
from neuri.rules import Rules
from neuri.rules.spec import RuleFile, RuleSpec

# A form's traces may need several rules, as when their numbers of outputs differ.
_RULES_PER_FORM = 3
_SYNTHESES = 6  # Laws for forms with equal ranks and symbols. Further forms only reuse those.
_MOST_SYMBOLS = 28
_VARIANTS = 8  # Forms that no trace had.
# CPU seconds for one operator, and the part after which no more variants are tried. Few operators
# come near: those with hundreds of forms, and whole networks such as a transformer.
_SECONDS, _VARIANT_SECONDS = 12.0, 1.0
_FAILURES = 12  # After so many syntheses in a row come to nothing, no more are tried.
_DRAWS, _EDGES = 10, 8


class Study:
    def __init__(self, executor: QueryExecutor, known: RuleFile, random: Random) -> None:
        """`known` has the operator's family rules. What they accept is not learned again."""
        self._executor, self._random = executor, random
        self._known = Rules(executor.library.name)
        self._add_known(known)
        self._learned: dict[Hashable, list[Learned | None]] = defaultdict(list)
        self._learner: Learner | None = None  # The latest.
        self._failures = 0
        self._started = executor.spent()
        self.rules: list[RuleSpec] = []

    def run(self, samples: Sequence[Sample]) -> None:
        """Fills `rules`, function first, so that its other spellings can reuse its rules."""
        by_api = defaultdict(list)
        for sample in samples:
            if "out" not in sample.form.node.kwargs:  # That spelling is derived.
                by_api[sample.form.api].append(sample)
        for api in sorted(by_api, key=lambda api: api != self._executor.catalogue.operator(api)):
            calibrator = Calibrator(self._executor, self._random)
            with suppress(GaveUp):  # What was learned still stands. The next query gives up again.
                self._study_api(by_api[api], calibrator)
            start, learned = len(self.rules), calibrator.results()
            self.rules += learned
            self.rules += respell(self._executor, learned, self._random)
            self._add_known(RuleFile.of(self.rules[start:]))

    def _add_known(self, file: RuleFile) -> None:
        self._known.add(file.text(self._executor.library.name, ""))

    def _is_known(self, sample: Sample) -> bool:
        graph = Graph(worker.program(self._executor.library.name, sample.form, sample.query))
        return self._known.predict(graph)[0].verdict == "accepted"

    def _is_wary(self) -> bool:
        return self._learner is not None and self._learner.examples.wary

    def _within(self, seconds: float) -> bool:
        return self._executor.spent() - self._started < seconds

    def _study_api(self, samples: Sequence[Sample], calibrator: Calibrator) -> None:
        points: dict[Hashable, list[Point]] = defaultdict(list)
        strings: dict[str, dict[str, None]] = defaultdict(dict)
        for sample in samples:
            points[sample.form.key].append(sample.query.point)
            for value, keyword in leaves(sample.form.node):
                if isinstance(value, str):
                    strings[keyword][value] = None
        queue: deque[Sample] = deque()
        for group in _groups([sample for sample in samples if sample.outputs is not None]):
            if not self._within(_SECONDS):
                break
            left = list(self._working(group))
            queue += self._cover(left, points[group[0].form.key], calibrator)
        tried = {sample.form.key for sample in samples if sample.outputs is not None}
        # If the operator does not check its arguments, that other ranks run proves nothing.
        budget = 0 if self._is_wary() else _VARIANTS
        for vary in (other_ranks, lambda sample: other_literals(sample, strings)):
            starts = deque(queue)
            while starts and budget and self._within(_VARIANT_SECONDS):
                untried = [each for each in vary(starts.popleft()) if each.form.key not in tried]
                for variant in self._working(untried):
                    if budget and variant.form.key not in tried:
                        tried.add(variant.form.key)
                        budget -= 1
                        # One call is taken through all its ranks before the next.
                        starts.extendleft(self._cover([variant], [], calibrator))

    def _working(self, samples: list[Sample]) -> Iterator[Sample]:
        """The samples that run and that no known rule accepts, with their outputs."""
        samples = [sample for sample in samples if not self._is_known(sample)]
        seen = self._executor.run([(sample.form, sample.query) for sample in samples])
        for sample, answer in zip(samples, seen, strict=True):
            if answer.passed:
                yield replace(sample, outputs=answer.outputs)

    def _cover(
        self, left: list[Sample], traced: list[Point], calibrator: Calibrator
    ) -> list[Sample]:
        """Learns rules until the samples are accepted. Gives the anchor of each rule."""
        anchors = []
        for _ in range(_RULES_PER_FORM):
            if not left or len(left[0].query.point) > _MOST_SYMBOLS or not self._within(_SECONDS):
                break
            first = max(left, key=_how_typical)
            left = [sample for sample in left if sample is not first]
            sample = for_any_shape(self._executor, first)
            learned = sample and self._learn(sample, traced, calibrator)
            if sample and learned:
                anchors.append(
                    replace(sample, query=sample.query._replace(point=learned.examples.anchor))
                )
                left = [each for each in left if not _explains(learned, each)]
        return anchors

    def _learn(self, sample: Sample, traced: list[Point], calibrator: Calibrator) -> Learned | None:
        form = sample.form
        learner = self._learner = Learner(self._executor, sample, self._random, self._is_wary())
        ranks = tuple(output and len(output.shape) for output in sample.outputs or ())
        similar = self._learned[form.ranks, len(sample.query.point), ranks]
        reused = (learner.reuse(each, traced[:8]) for each in filter(None, reversed(similar)))
        learned = next(filter(None, reused), None)
        if learned is None:
            if len(similar) == _SYNTHESES or self._failures == _FAILURES:
                return None
            similar.append(learned := learner.learn(traced))
            self._failures = 0 if learned else self._failures + 1
            if learned is None:
                return None
        law, examples = learned.law, learned.examples
        inside = [point for point in examples.passing() if not law.broken(point)]
        extents = form.extent_count
        old = {(p[:extents], examples.results.get(p)) for p in (sample.query.point, *traced)}
        if extents and {(p[:extents], examples.results[p]) for p in inside} <= old:
            return None  # It gives no shapes beyond those of its traces.
        ranged, constraints = with_ranges(self._executor, sample, learned)
        for each, extra in ((ranged, constraints), (sample, []))[: 1 + (ranged != sample)]:
            wider = replace(law, constraints=(*law.constraints, *extra))
            points = [point for point in inside if not wider.broken(point)]
            rule = learner.rule(wider, points, learned.predicts, each)
            if points and calibrator.add(rule, _DRAWS, _EDGES):
                return learned
        return None


def _groups(samples: Sequence[Sample]) -> list[list[Sample]]:
    """The samples that one rule might cover, in an order that reaches each kind of call early."""
    first_rows: dict[Hashable, tuple[str, ...]] = {}
    groups: dict[str, dict[Hashable, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        form, row = sample.form, sample.query.row
        # The other main dtypes are measured, not learned.
        if first_rows.setdefault(form.key, row)[:1] == row[:1]:
            groups[form.skeleton][form.ranks, form.floating(row), sample.needs].append(sample)
    rounds = zip_longest(*(by_rank.values() for by_rank in groups.values()))
    return list(filter(None, chain.from_iterable(rounds)))


def _how_typical(sample: Sample) -> tuple[bool, int, int]:
    point, extents = sample.query.point, sample.form.extent_count
    empty = 0 in point[:extents] or any(o and 0 in o.shape for o in sample.outputs or ())
    special = point[:extents].count(1) + sum(value < 0 for value in point)
    special += sum(value in (0, 1) for value in sample.query.reals)
    return not empty, -special, -sum(point)


def _explains(learned: Learned, sample: Sample) -> bool:
    law, point = learned.law, sample.query.point
    shapes = tuple(output and output.shape for output in sample.outputs or ())
    return not law.broken(point) and (not learned.predicts or law.shapes(point) == shapes)
