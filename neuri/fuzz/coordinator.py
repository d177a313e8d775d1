"""Runs a campaign: gives out time slices, stores what workers find, and reports progress."""

import math
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias

from neuri.errors import UserError
from neuri.fuzz import messages
from neuri.fuzz.loop import Loop
from neuri.fuzz.opening import Audience, Campaign, open_campaign
from neuri.fuzz.queues import Queue
from neuri.fuzz.recheck import warn_of_unmatched
from neuri.fuzz.session import Session
from neuri.fuzz.settings import Settings
from neuri.fuzz.sources.base import Candidate
from neuri.fuzz.workers import PooledWorker
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.oracle.deaths import KILLED
from neuri.process import POLL_SECONDS, Death, DeathKind, RemoteError, ServerLost, wait
from neuri.store import Status
from neuri.store.changes import Change, Compared, Kept, OurBug
from neuri.triage import Suspect, death_verdict

# The fast loop's time slices are short, since a find becomes a parent only in the next one.
_SLICE_SECONDS = 0.25
# Batches start small and grow, so that even a short campaign comes to every target.
_FIRST_BATCH_SECONDS = 2.0
# A graph that comes closer to a change becomes a parent only in the next batch.
_CHANGE_BATCH_SECONDS = 10.0
_COMMIT_SECONDS = 0.5
# Of the time. New findings earn triage more, up to the larger share.
_TRIAGE_SHARE = 0.2
# With more new-looking suspects than this, triage gets that share, or they would never be seen.
_BACKLOG, _BACKLOG_SHARE = 12, 0.7
# With more than this of any kind, triage goes before the search, until it has caught up so far.
_LARGE_BACKLOG = 500
# With a time limit, at most this last part of it goes to the new-looking suspects that wait.
_CLOSING_SHARE = 0.4
# The judged loop's server is slow to start, so it waits until its queues are owed this much time,
_START_UP_SECONDS = 3.0
# and until the fast loop has had its first seconds, in which it finds the most.
_HEAD_START_SECONDS = 8.0
# A batch that killed its worker is judged again in this many parts.
_PARTS = 4
# A queue that finds nothing to run in this many time slices in a row is done.
_IDLE_SLICES = 3
# This many deaths of a fork server in a row, or errors of ours in a queue, end the campaign.
_MOST_LOSSES = 4
_NO_LIMIT = 1 << 62

# Given this machine's changes and status, gives the changes of the other machines.
Exchange: TypeAlias = Callable[[list[Change], Status], list[Change]]


@dataclass(frozen=True)
class _Running:
    """A time slice that a worker is busy with."""

    session: Session
    queue: Queue
    worker: PooledWorker
    runs: int
    replayed: list[int]  # The digests of what it took from the queue's backlog.
    kept: tuple[messages.Comparison, ...]  # What it took from the graphs that await comparison.


def run_campaign(
    settings: Settings, audience: Audience, exchange: Exchange | None = None
) -> Status:
    with open_campaign(settings, audience) as campaign:
        campaign.store.journal = [] if exchange else None
        with ExitStack() as resources:
            sessions = [
                resources.enter_context(closing(Session(campaign, corpus)))
                for corpus in campaign.corpora
            ]
            coordinator = _Coordinator(campaign, sessions, exchange)
            coordinator.run()
        status = coordinator.commit()
        if not exchange:  # One machine of a cluster knows only some of the findings.
            warn_of_unmatched(campaign.store, campaign.suppressions, audience.warn)
        return status


class _Coordinator:
    def __init__(
        self, campaign: Campaign, sessions: list[Session], exchange: Exchange | None
    ) -> None:
        self._campaign = campaign
        self._settings = campaign.settings
        self._store = campaign.store
        self._audience = campaign.audience
        self._sessions = sessions
        self._exchange = exchange
        self._queues = {queue: session for session in sessions for queue in session.queues}
        self._running: list[_Running] = []
        self._triage_estimate = 0.0
        self._end = math.inf

    def run(self) -> None:
        self._audience.begin(self.commit())
        self._end = time.monotonic() + (self._settings.seconds or math.inf)
        next_commit = 0.0
        while not self._audience.wants_to_stop and (now := time.monotonic()) < self._end:
            with self._surviving():
                if not self._fill_jobs():
                    break
                self._listen(POLL_SECONDS)
            if now >= next_commit:
                next_commit = now + _COMMIT_SECONDS
                self._audience.update(self.commit())
        with self._surviving():
            self._listen(0)

    def commit(self) -> Status:
        status = self._campaign.progress.commit(session.work() for session in self._sessions)
        if self._exchange:
            # The journal is off meanwhile, so that adopted changes are not sent back.
            changes, self._store.journal = self._store.journal or [], None
            for change in self._exchange(changes, status):
                for session in self._sessions:
                    session.adopt(change)
            self._store.journal = []
        return status

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """The death of a fork server costs only its running time slices, and a start-up."""
        try:
            yield
        except ServerLost as loss:
            pool = next(queue.pool for queue in self._queues if queue.pool.server is loss.server)
            pool.losses += 1
            if pool.losses >= _MOST_LOSSES and loss.killed:
                raise UserError("the fork servers keep being killed. Is memory short?") from loss
            if pool.losses >= _MOST_LOSSES:
                raise
            if not loss.killed:
                self._campaign.save_bug("a fork server died", str(loss))
            for running in [each for each in self._running if each.queue.pool is pool]:
                self._forget(running)
            pool.close()

    def _fill_jobs(self) -> bool:
        """Starts work until `jobs` things are going on, and says whether anything is."""
        for session in self._sessions:
            session.tend()
        busy = len(self._running) + sum(session.side_jobs for session in self._sessions)
        while busy < self._settings.jobs and self._start_something():
            busy += 1
        return busy > 0

    def _start_something(self) -> bool:
        runs = self._runs_left()
        ready = [queue for queue in self._queues if runs > 0 and self._is_ready(queue)]
        waiting = sum(each.suspects.waiting for each in self._sessions)
        allowance = searched = math.inf
        if (ready or self._running) and waiting <= _LARGE_BACKLOG:
            searched = sum(queue.spent for queue in self._queues)
            allowance = self._triage_allowance(searched) if waiting else 0.0
            if waiting and self._search_seconds_left() <= 0:
                allowance = max(allowance, self._end - time.monotonic())
        for session in self._sessions:
            if estimate := session.suspects.investigate_next(allowance, searched):
                self._triage_estimate += estimate
                return True
        if not ready:
            return False
        # In a cluster, only the machine that has the folder culls it.
        may_cull = not (self._settings.repeatable or self._exchange)
        may_cull &= not any(each.focus.is_aimed for each in self._sessions)
        if may_cull and any(each.seeded and each.corpus.start_cull() for each in self._sessions):
            return True
        queue = min(ready, key=lambda queue: queue.progress)
        if queue.pool.server is None:
            queue.pool.start()
        else:
            self._start_slice(queue, runs if queue.asked else _NO_LIMIT)
        return True

    def _start_slice(self, queue: Queue, runs: int) -> None:
        session = self._queues[queue]
        target = session.library.targets[queue.target]
        batch, replayed = queue.retries.popleft() if queue.retries else (), []
        if not batch and queue.backlog:
            size = min(runs, len(queue.backlog), target.tuning.batch_size)
            batch = tuple(queue.backlog.popleft() for _ in range(size))
            replayed = [candidate.graph.digest for candidate in batch]
        seconds = max(_FIRST_BATCH_SECONDS, queue.spent / 2) if queue.judged else _SLICE_SECONDS
        if queue.judged:  # A batch that the end cuts off is lost, and its suspects need time too.
            seconds = min(seconds, max(_FIRST_BATCH_SECONDS, self._search_seconds_left() / 3))
        if session.pursuit:
            seconds = min(seconds, _CHANGE_BATCH_SECONDS)
        kept: tuple[messages.Comparison, ...] = ()
        if queue.judged and queue.target == session.library.eager and not batch:
            kept = session.corpus.uncompared.take(min(runs, target.tuning.batch_size))
        seed = self._campaign.random.getrandbits(64)
        work = messages.TimeSlice(queue.target, seed, [], runs, seconds, batch, kept)
        try:
            worker = queue.pool.assign(work)
        except ServerLost:
            session.corpus.uncompared.give_back(kept)
            raise
        self._running.append(_Running(session, queue, worker, runs, replayed, kept))
        queue.running += 1

    def _is_ready(self, queue: Queue) -> bool:
        session = self._queues[queue]
        if not queue.pool.takes_work or queue.idle_slices >= _IDLE_SLICES:
            return False
        if not queue.asked and all(other.idle_slices >= _IDLE_SLICES for other in session.judged):
            return False
        if not queue.judged or queue.pool.server:
            return True
        fast = session.fast
        owed = fast.progress * sum(other.share for other in session.judged)
        is_time = owed >= _START_UP_SECONDS and fast.spent >= _HEAD_START_SECONDS
        is_time |= session.focus.is_aimed  # Its user waits for verdicts, and not for coverage.
        return session.seeded and (is_time or not fast.asked or fast.idle_slices > 0)

    def _runs_left(self) -> int:
        """How many graphs one more time slice may run, if each worker is to get a part."""
        if self._settings.runs is None:
            return _NO_LIMIT
        done = sum(queue.stats.runs() for queue in self._queues if queue.asked)
        promised = sum(running.runs for running in self._running if running.queue.asked)
        left = self._settings.runs - done - promised
        return math.ceil(left / (self._settings.jobs - len(self._running)))

    def _search_seconds_left(self) -> float:
        """Of wall-clock time, until triage must start on its backlog to finish within the limit."""
        if not self._settings.seconds or self._settings.repeatable:
            return math.inf
        backlog = max(each.suspects.backlog_seconds for each in self._sessions)
        return self._end - time.monotonic() - min(backlog, _CLOSING_SHARE * self._settings.seconds)

    def _triage_allowance(self, searched: float) -> float:
        """How many more CPU seconds triage may take, and stay within its share."""
        suspects = [session.suspects for session in self._sessions]
        least, most = (searched * share / (1 - share) for share in (_TRIAGE_SHARE, _BACKLOG_SHARE))
        has_backlog = sum(each.waiting_new for each in suspects) > _BACKLOG
        has_backlog |= any(each.has_urgent for each in suspects)
        extra = math.inf if has_backlog else sum(each.free_seconds for each in suspects)
        earned = max(least, min(least + extra, most))
        if self._settings.repeatable:
            return earned - self._triage_estimate
        return earned - sum(each.cpu_seconds() for each in suspects)

    def _listen(self, timeout: float) -> None:
        by_process = {running.worker.process: running for running in self._running}
        if not by_process:
            time.sleep(timeout)
        until = time.monotonic() + POLL_SECONDS
        while by_process and (ready := wait(by_process, timeout)):
            for process in ready:
                self._receive(by_process[process])
            if len(self._running) < len(by_process) or time.monotonic() > until:
                return

    def _receive(self, running: _Running) -> None:
        """An error of ours in a worker costs only its time slice, unless that keeps happening."""
        try:
            message = running.worker.process.receive()
        except RemoteError as error:
            running.queue.errors += 1
            if isinstance(error, ServerLost) or running.queue.errors >= _MOST_LOSSES:
                raise
            self._campaign.save_bug("a bug in neuri stopped a worker", str(error))
            self._end_slice(running, _SLICE_SECONDS)
        else:
            self._handle(running, message)

    def _handle(self, running: _Running, message: object) -> None:
        session, queue = running.session, running.queue
        match message:
            case Kept():
                session.keep(message)
            case messages.SliceOver(estimate):
                queue.errors = 0
                queue.idle_slices = 0 if estimate else queue.idle_slices + 1
                self._end_slice(running, estimate)
            case messages.Reached():
                session.note_reach(message)
            case Compared():
                session.corpus.add_compared(message)
            case Death():
                self._handle_death(running, message)
                self._end_slice(running, _SLICE_SECONDS)
            case Suspect():
                session.suspects.add(message, message.verdict.message)
            case messages.Excused(reason, suspect):
                session.suspects.dismiss(reason, suspect)
            case messages.SetAside(_, heading):
                session.log.append(message)
                session.set_aside.add(heading)
            case messages.Rejected():
                session.reject(message)
            case messages.Notice(text):
                self._audience.warn(text)
            case OurBug(trace, graph):
                self._campaign.save_bug("a bug in neuri stopped a graph", trace, graph)
            case _:
                raise TypeError(f"a worker sent {message!r}")

    def _end_slice(self, running: _Running, estimate: float) -> None:
        queue, seconds = running.queue, running.worker.charge()
        if running.replayed:
            self._store.entries.mark_replayed(queue.target, running.replayed)
        queue.cpu_seconds += seconds
        queue.last_spent = estimate if self._settings.repeatable else seconds
        queue.spent += queue.last_spent
        queue.pool.release(running.worker)
        self._forget(running)

    def _forget(self, running: _Running) -> None:
        running.queue.running -= 1
        running.session.corpus.uncompared.give_back(running.kept)
        self._running.remove(running)

    def _handle_death(self, running: _Running, death: Death) -> None:
        """Finds the graph that killed a worker, and makes a suspect of it."""
        session, queue, variant, is_counted = running.session, running.queue, "", False
        evidence, killed = _evidence(death), death.kind is DeathKind.KILLED
        if death.case is None:
            if not killed:  # It may also be a bug of ours, so the evidence is kept.
                what = "a worker died between two graphs, perhaps of memory that one had corrupted"
                self._campaign.save_bug(what, evidence)
            return
        match pickle.loads(death.case):
            case messages.Comparison(victim, _, tried, variant, compared):
                target, digest = queue.target, victim.graph.digest
                is_counted = any(each.tried and each.candidate == victim for each in running.kept)
                if running.kept:  # It is still due the other relations, if it has a reference.
                    progress = Compared(target, digest, tried, compared, finished=not variant)
                    session.corpus.add_compared(progress)
            case (str(text), *rest):  # From `Loop.begin`, so it died in eager mode.
                target, victim = session.library.eager, Candidate(Graph.parse(text), *rest)
                if len(victim.graph) and not killed:
                    session.log.append(messages.Deadly(victim.graph.apis[-1]))
            case [victim]:
                target = queue.target
            case batch:
                parts = (tuple(batch[part::_PARTS]) for part in range(_PARTS))
                queue.retries += filter(None, parts)
                return
        stage = "" if target == session.library.eager else victim.route.stage
        verdict = death_verdict(death, variant)
        suspect = Suspect(victim.graph, target, verdict, victim.lineage, stage)
        if killed:
            session.suspects.dismiss(KILLED, suspect)
            self._audience.warn(f"a worker was {KILLED}. If that goes on, lower --jobs.")
            return
        if not is_counted:
            queue.stats.count(self._settings.jobs, victim, Outcome.FAULT, early=bool(stage))
        assert queue.pool.server is not None
        hung = death.kind is DeathKind.HANG
        queue.pool.server.call(Loop.charge_death, queue.target, victim, hung)
        # A death loses the marks, so it is taken to pass through any change that could cause it.
        change = session.focus.change
        if change and (change.sites or target != session.library.eager):
            suspect = replace(suspect, patch=change.digest)
        session.suspects.add(suspect, evidence)


def _evidence(death: Death) -> str:
    parts = {
        "Native stack": "\n".join(f"  {frame}" for frame in death.native_stack),
        "Python stack": death.python_stack,
        "The worker's last output": death.stderr.strip(),
    }
    return "\n\n".join([str(death), *(f"{name}:\n{text}" for name, text in parts.items() if text)])
