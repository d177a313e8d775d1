"""What the trials of a comparison add up to. The field names are those of its JSON."""

import statistics
from bisect import bisect_right
from dataclasses import dataclass, field

import numpy as np

from neuri.coverage import Sites
from neuri.measure.compare.folder import Folder, Terms
from neuri.measure.compare.meter import Trial

_POINTS = 60


@dataclass(frozen=True)
class Score:
    seed: int
    sites: int
    cpu_seconds: float
    tests: int | None


@dataclass(frozen=True)
class Failure:
    seed: int
    reason: str


@dataclass(frozen=True)
class Point:
    cpu_seconds: float
    median: float
    least: int
    most: int


@dataclass
class Standing:
    """The figures are None until the side has a trial that counts."""

    name: str
    label: str
    trials: list[Score]
    failures: list[Failure]
    median: float | None = None
    least: int | None = None
    most: int | None = None
    only: int | None = None  # Reached in some trial of this side, and in none of any other.
    # Against the first side that has a score, for all others.
    ratio: float | None = None  # Its median over this one.
    p_value: float | None = None
    only_first: int | None = None
    only_here: int | None = None
    curve: list[Point] = field(default_factory=list)


@dataclass(frozen=True)
class Summary:
    target: str
    library: str
    unit: str
    cpu_seconds: float
    seeds: int
    first: str | None
    sides: list[Standing]


def summarise(folder: Folder) -> Summary:
    terms = folder.terms()
    standings, reached = [], {}
    for name in terms.sides:
        standing, sites = _standing(folder, terms, name)
        standings.append(standing)
        if standing.trials:
            reached[name] = sites
    scored = [each for each in standings if each.trials]
    for each in scored:
        others = [sites for name, sites in reached.items() if name != each.name]
        each.only = _count_only(reached[each.name], _union(others))
    for each in scored[1:]:
        first = scored[0]
        each.ratio = (first.median or 0) / each.median if each.median else None
        each.p_value = _p_value(first, each)
        each.only_first = _count_only(reached[first.name], reached[each.name])
        each.only_here = _count_only(reached[each.name], reached[first.name])
    first_name = scored[0].name if scored else None
    return Summary(
        terms.target, terms.library, terms.unit, terms.budget, terms.seeds, first_name, standings
    )


def _standing(folder: Folder, terms: Terms, name: str) -> tuple[Standing, Sites]:
    ended = {seed: folder.trial(name, seed) for seed in range(1, terms.seeds + 1)}
    trials = {seed: each for seed, each in ended.items() if isinstance(each, Trial)}
    standing = Standing(
        name,
        terms.sides[name],
        [Score(seed, len(t.sites), round(t.cpu_seconds, 1), t.tests) for seed, t in trials.items()],
        [Failure(seed, each) for seed, each in ended.items() if isinstance(each, str)],
    )
    if trials:
        for step in range(_POINTS + 1):
            at = terms.budget * step / _POINTS
            counts = [_by(t, at) if step < _POINTS else len(t.sites) for t in trials.values()]
            standing.curve.append(Point(at, statistics.median(counts), min(counts), max(counts)))
        end = standing.curve[-1]
        standing.median, standing.least, standing.most = end.median, end.least, end.most
    return standing, _union([trial.sites for trial in trials.values()])


def _by(trial: Trial, seconds: float) -> int:
    passed = bisect_right(trial.curve, seconds, key=lambda point: point[0])
    return trial.curve[passed - 1][1] if passed else 0


def _union(parts: list[Sites]) -> Sites:
    return np.unique(np.concatenate([np.zeros(0, np.uint32), *parts]))


def _count_only(sites: Sites, others: Sites) -> int:
    return len(np.setdiff1d(sites, others, assume_unique=True))


def _p_value(a: Standing, b: Standing) -> float:
    """Mann and Whitney's U, two-sided. By permutation, since a fixed tester's counts are tied."""
    from scipy import stats

    counts = [[trial.sites for trial in each.trials] for each in (a, b)]
    few = min(map(len, counts)) < 2
    exact = "exact" if few else stats.PermutationMethod(random_state=0)
    return float(stats.mannwhitneyu(*counts, method=exact).pvalue)
