"""Adds what this run of a campaign has done to what earlier runs did, and commits it."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from neuri.campaign.session import Session
from neuri.campaign.settings import Settings
from neuri.store import Status, Store, Tally, TargetStatus

_MEASURES = ("inputs", "parameters", "sequences")


class Progress:
    def __init__(
        self,
        store: Store,
        sessions: Sequence[Session],
        settings: Settings,
        shares: Mapping[str, float],
    ) -> None:
        self._store = store
        self._sessions = sessions
        self._settings = settings
        self._shares = shares
        self._before = store.status()
        self._start = time.monotonic()
        self.target_seconds: defaultdict[str, float] = defaultdict(float)
        self.diversity: dict[str, tuple[int, int, int]] = {}
        self.set_aside = set(self._before.set_aside)

    def commit(self) -> Status:
        status = self._status()
        for session in self._sessions:
            session.save()
        self._store.commit(status)
        return status

    def _status(self) -> Status:
        before, sessions = self._before, self._sessions
        versions = {each.library.name: each.version for each in sessions}
        children = sum(session.cpu_seconds() for session in sessions)
        triage = sum(session.suspects.cpu_seconds() for session in sessions)
        dismissed = sum((each.suspects.dismissed for each in sessions), Counter(before.dismissed))
        # A resumed search knows only the diversity of its corpus, so these would drop back.
        diversity = {
            name: max(before.diversity.get(name, 0), sum(n[i] for n in self.diversity.values()))
            for i, name in enumerate(_MEASURES)
        }
        return Status(
            libraries=before.libraries | versions,
            strategy=self._settings.strategy.value,
            seconds=before.seconds + time.monotonic() - self._start,
            cpu_seconds=before.cpu_seconds + time.process_time() + children,
            triage_cpu_seconds=before.triage_cpu_seconds + triage,
            sites=sum(session.stored.native_count for session in sessions),
            arcs=sum(session.stored.python_count for session in sessions),
            findings=len(self._store.findings()),
            pending=sum(len(session.suspects) for session in sessions),
            set_aside=sorted(self.set_aside),
            dismissed=dict(dismissed.most_common()),
            diversity=diversity,
            targets={name: self._target(name) for name in {**self._shares, **before.targets}},
        )

    def _target(self, name: str) -> TargetStatus:
        before = self._before.targets.get(name, TargetStatus())
        origins, corpus = dict(before.origins), before.corpus
        for session in self._sessions:
            if name in session.library.targets:
                corpus = session.corpus_sizes[name]
            for lane in session.lanes:
                for origin, tally in lane.ledger.tallies().items() if lane.target == name else ():
                    # An eager target's self-checks are runs of their own kind.
                    label = (
                        "self_check" if lane.judged and name == session.lanes[0].target else origin
                    )
                    origins[label] = origins.get(label, Tally()) + tally
        seconds = before.cpu_seconds + self.target_seconds[name]
        return TargetStatus(self._shares.get(name, 0.0), seconds, corpus, origins)
