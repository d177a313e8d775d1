"""Adds what this run of a campaign has done to what earlier runs did, and commits it."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from neuri.fuzz.aim.change import merged
from neuri.fuzz.corpus import Corpus
from neuri.fuzz.disk import require_room
from neuri.fuzz.diversity import furthest
from neuri.fuzz.settings import Settings
from neuri.store import State, Status, Store, Tally, TargetStatus

SELF_CHECK = "self_check"  # The origin under which an eager target counts its comparisons.


class Progress:
    def __init__(
        self,
        store: Store,
        corpora: Sequence[Corpus],
        settings: Settings,
        shares: Mapping[str, float],
    ) -> None:
        self._store = store
        self._corpora = corpora
        self._settings = settings
        self._shares = shares
        self._before = store.status()
        self._start = time.monotonic()
        self._swept = 0

    def commit(self, work: Iterable[Status]) -> Status:
        """`work` has the figures of this run, for each library here or for each other machine."""
        done = total(work)
        status = self._with_stored(total([self._before, done]))
        status.change = done.change
        status.untested = self._untested(done)
        for corpus in self._corpora:
            corpus.save()
        self._store.commit(status)
        if self._swept != (culled := sum(corpus.culled.total() for corpus in self._corpora)):
            self._swept = culled
            for corpus in self._corpora:
                self._store.entries.sweep(corpus.library.eager)
        require_room(self._settings)
        return status

    def _untested(self, done: Status) -> list[str]:
        tested = {name for name, target in done.targets.items() if self._is_tested(name, target)}
        if named := self._settings.targets:
            return [name for name in named if name not in tested]
        return [] if tested else list(self._shares)

    def _is_tested(self, name: str, target: TargetStatus) -> bool:
        """That the user's own operators do not crash says nothing of their values."""
        library = next((x.library for x in self._corpora if x.library.eager == name), None)
        if library and library.custom_apis() and library.targets[name].variants:
            return bool(target.origins.get(SELF_CHECK, Tally()).tested)
        return bool(target.tally.tested)

    def _with_stored(self, status: Status) -> Status:
        before, corpora = self._before, self._corpora
        status.libraries = before.libraries | {each.library.name: each.version for each in corpora}
        status.strategy = self._settings.strategy.value
        status.seconds = before.seconds + time.monotonic() - self._start
        status.cpu_seconds += time.process_time() + sum(each.cpu_seconds for each in corpora)
        # A library that this run leaves out keeps its coverage.
        status.coverage = before.coverage | {
            each.library.name: {
                "sites": each.own_sites,
                # A lower bound: a graph is credited only with the sites that it reached first.
                "compared_sites": each.own_compared_sites,
                "arcs": each.sites.python_count,
                "kernels": 0 if each.library.has_combinations else each.sites.kernel_count,
                "combinations": each.sites.kernel_count if each.library.has_combinations else 0,
            }
            for each in corpora
        }
        status.sites = sum(each["sites"] for each in status.coverage.values())
        status.compared_sites = sum(
            each.get("compared_sites", 0) for each in status.coverage.values()
        )
        status.uncompared = sum(len(each.uncompared) for each in corpora)
        status.arcs = sum(each["arcs"] for each in status.coverage.values())
        status.kernels = sum(each.get("kernels", 0) for each in status.coverage.values())
        status.combinations = sum(each.get("combinations", 0) for each in status.coverage.values())
        deferred = (x for each in corpora for x in self._settings.deferred_targets(each.library))
        count_stored(status, self._store, deferred)
        names = {**self._shares, **status.targets}
        status.targets = {name: status.targets.get(name, TargetStatus()) for name in names}
        for name, target in status.targets.items():
            earlier = before.targets.get(name, TargetStatus())
            target.share = self._shares.get(name, 0.0)
            target.corpus, target.culled = earlier.corpus, earlier.culled
            for corpus in corpora:
                if name in corpus.library.targets:
                    target.corpus = corpus.sizes[name]
                    target.culled += corpus.culled[name]
        return status


def count_stored(status: Status, store: Store, deferred: Iterable[str]) -> None:
    """`deferred` are the targets whose suspects this run leaves waiting."""
    status.findings, status.fixed, status.suppressed = map(store.findings.count, State)
    status.pending = store.suspects.count_pending()
    status.own_errors = store.count_bugs()
    status.deferred = sum(map(store.suspects.count_pending, deferred))


def total(parts: Iterable[Status]) -> Status:
    """The sum of the figures that count work, rather than what is stored."""
    whole = Status()
    dismissed: Counter[str] = Counter()
    for part in parts:
        whole.cpu_seconds += part.cpu_seconds
        whole.triage_cpu_seconds += part.triage_cpu_seconds
        whole.set_aside = sorted({*whole.set_aside, *part.set_aside})
        whole.change = merged(whole.change, part.change)
        dismissed.update(part.dismissed)
        for name, counts in part.diversity.items():
            whole.diversity[name] = furthest(whole.diversity.get(name, {}), counts)
        for name, each in part.targets.items():
            target = whole.targets.setdefault(name, TargetStatus())
            target.cpu_seconds += each.cpu_seconds
            target.diversity = furthest(target.diversity, each.diversity)
            for origin, tally in each.origins.items():
                target.origins[origin] = target.origins.get(origin, Tally()) + tally
    whole.dismissed = dict(dismissed.most_common())
    return whole
