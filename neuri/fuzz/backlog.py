"""Finishes the suspects that a campaign has left, without searching."""

import math
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from neuri.errors import UserError
from neuri.fuzz.disk import explaining_full_disk, require_room
from neuri.fuzz.opening import Audience, set_up
from neuri.fuzz.progress import count_stored
from neuri.fuzz.recheck import follow_suppressions, warn_of_unmatched
from neuri.fuzz.settings import Settings, compile_cache
from neuri.fuzz.stored_options import recall_options
from neuri.fuzz.suspects import Suspects
from neuri.libraries import registry
from neuri.libraries.common.library import Library
from neuri.process import POLL_SECONDS
from neuri.process.watched import watched_objects, watching
from neuri.store import Status, Store
from neuri.triage import Suppressions

_COMMIT_SECONDS = 0.5


def triage_backlog(folder: Path, options: dict[str, Any], audience: Audience) -> Status:
    """`options` are checked ones. They override those of the campaign's latest run."""
    with Store(folder):  # Refuses a folder that is no campaign, where a writer would make one.
        pass
    with explaining_full_disk(folder), ExitStack() as resources:
        store = resources.enter_context(Store(folder, write=True))
        recalled = recall_options(store, options)
        options = (recalled or {}) | options
        settings = Settings(
            out=folder,
            cache=compile_cache(),
            seconds=options.get("time"),
            rules=tuple(Path(path).resolve() for path in options.get("rules", ())),
            suppressions=Path(options["suppress"]) if "suppress" in options else None,
            device=options.get("device", "cpu"),
            watch=tuple(map(Path, options.get("watch", ()))),
        )
        require_room(settings)
        resources.enter_context(watching(settings.watch))
        suppressions = Suppressions.read(settings.suppressions)
        # Without knowing the campaign's suppression file, what it suppressed stays so.
        if recalled is not None or settings.suppressions:
            follow_suppressions(store, suppressions)
        libraries = _libraries(store, settings, options.get("target", ()))
        for library in libraries if recalled is None else ():
            _require_covered_files(store, library)
        with ExitStack() as running:
            suspects = [
                running.enter_context(closing(Suspects(library, store, settings, audience.warn)))
                for library in libraries
            ]
            backlog = _Backlog(store, suspects, audience)
            backlog.run(settings.seconds or math.inf)
        status = backlog.commit()
        warn_of_unmatched(store, suppressions, audience.warn)
        return status


def _libraries(store: Store, settings: Settings, named: list[str]) -> list[Library]:
    """The libraries that have suspects, or findings from an earlier build."""
    waiting = [*store.suspects.pending_targets(), *(each.target for each in store.findings.stale())]
    settings = replace(settings, targets=tuple(dict.fromkeys([*named, *waiting])))
    names = dict.fromkeys(registry.library_of(target).name for target in waiting)
    return [set_up(registry.library(name), settings) for name in names]


def _require_covered_files(store: Store, library: Library) -> None:
    """Without the campaign's device or custom operators, real faults would be dismissed."""
    used = [name for name in store.status().targets if name in library.targets]
    files = [*library.native_files(), *library.set_up_for(used, "cpu").native_files()]
    loaded = {path.name for path in (*files, *watched_objects())}
    for file in store.get(f"library {library.name}", {}).get("files", ()):
        if Path(file).name not in loaded:
            raise UserError(
                f"the campaign covered {file}, and did not record its options. Give --watch, "
                "--device and --rules as it was run with them."
            )


class _Backlog:
    def __init__(self, store: Store, suspects: list[Suspects], audience: Audience) -> None:
        self._store = store
        self._suspects = suspects
        self._audience = audience
        self._before = store.status()
        self._start = time.monotonic()
        self._own_start = time.process_time()

    def run(self, seconds: float) -> None:
        self._audience.begin(self.commit())
        next_commit = 0.0
        while self._goes_on() and (now := time.monotonic()) < self._start + seconds:
            if now >= next_commit:
                next_commit = now + _COMMIT_SECONDS
                self._audience.update(self.commit())
            time.sleep(POLL_SECONDS)

    def _goes_on(self) -> bool:
        for each in self._suspects:
            if finding := each.collect():
                self._audience.announce(finding)
        if self._audience.wants_to_stop:
            return False
        return any(each.busy or each.investigate_next(math.inf) for each in self._suspects)

    def commit(self) -> Status:
        before, triage = self._before, sum(each.cpu_seconds() for each in self._suspects)
        dismissed = sum((each.dismissed for each in self._suspects), Counter(before.dismissed))
        status = replace(
            before,
            seconds=before.seconds + time.monotonic() - self._start,
            cpu_seconds=before.cpu_seconds + triage + time.process_time() - self._own_start,
            triage_cpu_seconds=before.triage_cpu_seconds + triage,
            dismissed=dict(dismissed.most_common()),
        )
        count_stored(status, self._store, deferred=())
        self._store.commit(status)
        return status
