"""Runs a campaign: hands out turns, stores what workers find, and reports progress."""

import math
import pickle
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from random import Random
from typing import TypeAlias

from neuri.errors import UserError
from neuri.fuzz import messages
from neuri.fuzz.crew import Crew, Hand
from neuri.fuzz.lanes import Lane
from neuri.fuzz.messages import Candidate, Turn
from neuri.fuzz.opening import Audience, Campaign, open_campaign
from neuri.fuzz.search.loop import charge_death
from neuri.fuzz.session import Session
from neuri.fuzz.settings import Settings
from neuri.fuzz.suppressed import warn_of_unmatched
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.oracle.deaths import KILLED
from neuri.process import POLL_SECONDS, Death, DeathKind, RemoteError, ServerLost, wait
from neuri.store import Status
from neuri.store.changes import Change
from neuri.triage import Suspect, death_verdict

# Short, since a worker mutates what was found only from its next turn on.
_TURN_SECONDS = 0.25
# Batches start small and grow, so that every target gets its turn in a short campaign.
_FIRST_BATCH_SECONDS = 2.0
_COMMIT_SECONDS = 0.5
# Below a third, because an investigation may take longer than is usual.
_TRIAGE_SHARE = 0.3
# With more suspects than this waiting, the search only adds to what nobody will see.
_BACKLOG, _BACKLOG_SHARE = 8, 0.5
# With more than this, triage goes before the search, until it has caught up so far.
_LARGE_BACKLOG = 500
# The fork server of the judged lanes is slow to start, so it waits until they are owed this much,
# and until the fast loop has had its first seconds, which are its best.
_START_UP_SECONDS = 3.0
_HEAD_START_SECONDS = 8.0
# A batch that killed its worker is judged again in this many parts.
_PARTS = 4
# A lane that finds nothing to run so many times in a row is done.
_IDLE_TURNS = 3
_MOST_LOSSES = 4
_NO_LIMIT = 1 << 62

# Given this machine's changes and status, gives the changes of the other machines.
Exchange: TypeAlias = Callable[[list[Change], Status], list[Change]]


@dataclass(frozen=True)
class _Playing:
    session: Session
    lane: Lane
    hand: Hand
    runs: int
    replayed: list[int]  # The digests of what it took from the lane's backlog.


def run_campaign(
    settings: Settings, audience: Audience, exchange: Exchange | None = None
) -> Status:
    with open_campaign(settings, audience) as campaign:
        store, sessions = campaign.store, []
        store.journal = [] if exchange else None
        with ExitStack() as resources:
            for corpus in campaign.corpora:
                own = [seed for seed in campaign.seeds if seed.graph.library == corpus.library.name]
                session = Session(
                    corpus, own, campaign.shares, store, settings, campaign.memory, audience.warn
                )
                sessions.append(resources.enter_context(closing(session)))
            coordinator = _Coordinator(campaign, sessions, audience, exchange)
            coordinator.run()
        status = coordinator.commit()
        if not exchange:  # One machine of a cluster knows only some of the findings.
            warn_of_unmatched(store, campaign.suppressions, audience.warn)
        return status


class _Coordinator:
    def __init__(
        self,
        campaign: Campaign,
        sessions: list[Session],
        audience: Audience,
        exchange: Exchange | None,
    ) -> None:
        self._settings = campaign.settings
        self._store = campaign.store
        self._progress = campaign.progress
        self._sessions = sessions
        self._audience = audience
        self._exchange = exchange
        self._lanes = [(session, lane) for session in sessions for lane in session.lanes]
        self._playing: list[_Playing] = []
        # A resumed campaign must not repeat the draws of its earlier runs.
        self._random = Random(f"{self._settings.seed} {self._store.status().tally.runs}")
        self._triage_estimate = 0.0
        self._losses: Counter[Crew] = Counter()  # Of its server, since it last played a turn.

    def run(self) -> None:
        self._audience.begin(self.commit())
        end = time.monotonic() + (self._settings.seconds or math.inf)
        next_commit = 0.0
        while not self._audience.wants_to_stop and (now := time.monotonic()) < end:
            with self._surviving():
                if not self._fill_places():
                    break
                self._listen(POLL_SECONDS)
            if now >= next_commit:
                next_commit = now + _COMMIT_SECONDS
                self._audience.update(self.commit())
        with self._surviving():
            self._listen(0)

    def commit(self) -> Status:
        status = self._progress.commit(session.work() for session in self._sessions)
        if self._exchange:
            changes, self._store.journal = self._store.journal or [], []
            for change in self._exchange(changes, status):
                for session in self._sessions:
                    session.adopt(change)
        return status

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """A fork server that dies costs its turns and a start-up."""
        try:
            yield
        except ServerLost as loss:
            crew = next(lane.crew for _, lane in self._lanes if lane.crew.server is loss.server)
            self._losses[crew] += 1
            if self._losses[crew] >= _MOST_LOSSES:
                if loss.killed:
                    raise UserError(
                        "the fork servers keep being killed. Is memory short?"
                    ) from loss
                raise
            if not loss.killed and (path := self._store.add_bug(str(loss), None)):
                self._audience.warn(f"a fork server died; see {path}")
            for playing in [each for each in self._playing if each.lane.crew is crew]:
                playing.lane.playing -= 1
                self._playing.remove(playing)
            crew.close()

    def _fill_places(self) -> bool:
        """Starts work until `jobs` things are going on, and says whether anything is."""
        for session in self._sessions:
            if finding := session.suspects.collect():
                self._audience.announce(finding)
            session.tend()
        busy = len(self._playing) + sum(
            session.suspects.busy
            + session.corpus.culling
            + sum(crew.starting for crew in session.crews)
            for session in self._sessions
        )
        while busy < self._settings.jobs and self._start_something():
            busy += 1
        return busy > 0

    def _start_something(self) -> bool:
        runs = self._runs_left()
        ready = [pair for pair in self._lanes if runs > 0 and self._is_ready(*pair)]
        allowance = self._triage_allowance() if ready or self._playing else math.inf
        for session in self._sessions:
            if estimate := session.suspects.investigate_next(allowance):
                self._triage_estimate += estimate
                return True
        if not ready:
            return False
        # In a cluster, the machine that has the folder culls it.
        may_cull = not (self._settings.repeatable or self._exchange)
        if may_cull and any(each.seeded and each.corpus.start_cull() for each in self._sessions):
            return True
        session, lane = min(ready, key=lambda pair: pair[1].progress)
        if lane.crew.server is None:
            lane.crew.start()
            return True
        runs = runs if lane.asked else _NO_LIMIT
        batch, replayed = lane.retries.popleft() if lane.retries else (), []
        if not batch and lane.backlog:
            size = min(runs, len(lane.backlog), session.batch_size(lane))
            batch = tuple(lane.backlog.popleft() for _ in range(size))
            replayed = [candidate.graph.digest for candidate in batch]
        seconds = max(_FIRST_BATCH_SECONDS, lane.spent / 2) if lane.judged else _TURN_SECONDS
        turn = Turn(lane.target, self._random.getrandbits(64), [], runs, seconds, batch)
        self._playing.append(_Playing(session, lane, lane.crew.assign(turn), runs, replayed))
        lane.playing += 1
        return True

    def _is_ready(self, session: Session, lane: Lane) -> bool:
        if not lane.crew.takes_turns or lane.idle_turns >= _IDLE_TURNS:
            return False
        if not lane.asked and all(other.idle_turns >= _IDLE_TURNS for other in session.lanes[1:]):
            return False
        if not lane.judged or lane.crew.server:
            return True
        fast = session.lanes[0]
        owed = fast.progress * sum(other.share for other in session.lanes[1:])
        is_time = owed >= _START_UP_SECONDS and fast.spent >= _HEAD_START_SECONDS
        return session.seeded and (is_time or not fast.asked or fast.idle_turns > 0)

    def _runs_left(self) -> int:
        """What one more turn may run, if each of the workers is to get a part."""
        if self._settings.runs is None:
            return _NO_LIMIT
        done = sum(lane.ledger.runs() for _, lane in self._lanes if lane.asked)
        promised = sum(playing.runs for playing in self._playing if playing.lane.asked)
        left = self._settings.runs - done - promised
        return math.ceil(left / (self._settings.jobs - len(self._playing)))

    def _triage_allowance(self) -> float:
        """How many more CPU seconds triage may take, and stay within its share."""
        waiting = sum(each.suspects.waiting for each in self._sessions)
        if waiting > _LARGE_BACKLOG:
            return math.inf
        share = _BACKLOG_SHARE if waiting > _BACKLOG else _TRIAGE_SHARE
        earned = sum(lane.spent for _, lane in self._lanes) * share / (1 - share)
        if self._settings.repeatable:
            return earned - self._triage_estimate
        return earned - sum(session.suspects.cpu_seconds() for session in self._sessions)

    def _listen(self, timeout: float) -> None:
        by_worker = {playing.hand.worker: playing for playing in self._playing}
        if not by_worker:
            time.sleep(timeout)
        until = time.monotonic() + POLL_SECONDS
        while by_worker and (ready := wait(by_worker, timeout)):
            for worker in ready:
                self._hear(by_worker[worker])
            if len(self._playing) < len(by_worker) or time.monotonic() > until:
                return

    def _hear(self, playing: _Playing) -> None:
        """An error of ours in a worker costs its turn, unless every turn ends so."""
        try:
            event = playing.hand.worker.receive()
        except RemoteError as error:
            playing.lane.errors += 1
            if isinstance(error, ServerLost) or playing.lane.errors >= _MOST_LOSSES:
                raise
            if path := self._store.add_bug(str(error), None):
                self._audience.warn(f"a bug in neuri stopped a worker; see {path}")
            self._end_turn(playing, _TURN_SECONDS)
        else:
            self._handle(playing, event)

    def _handle(self, playing: _Playing, event: object) -> None:
        session = playing.session
        match event:
            case messages.Found():
                session.keep(event)
            case messages.TurnOver(estimate):
                playing.lane.errors = 0
                playing.lane.idle_turns = 0 if estimate else playing.lane.idle_turns + 1
                self._end_turn(playing, estimate)
            case Death():
                self._mourn(playing, event)
                self._end_turn(playing, _TURN_SECONDS)
            case Suspect():
                session.suspects.add(event, event.verdict.message)
            case messages.Dismissal(reason):
                session.suspects.dismissed[reason] += 1
            case messages.SetAside(_, heading):
                session.news.post(event)
                session.set_aside.add(heading)
            case messages.Rejected():
                session.reject(event)
            case messages.Notice(message):
                self._audience.warn(message)
            case messages.Bug(trace, graph):
                if path := self._store.add_bug(trace, graph):
                    self._audience.warn(f"a bug in neuri stopped a graph; see {path}")
            case _:
                raise TypeError(f"a worker sent {event!r}")

    def _end_turn(self, playing: _Playing, estimate: float) -> None:
        lane, seconds = playing.lane, playing.hand.unpaid_seconds()
        playing.session.target_seconds[lane.target] += seconds
        if playing.replayed:
            self._store.entries.mark_replayed(lane.target, playing.replayed)
        self._losses[lane.crew] = 0
        lane.usual_turn = estimate if self._settings.repeatable else seconds
        lane.spent += lane.usual_turn
        lane.playing -= 1
        lane.crew.release(playing.hand)
        self._playing.remove(playing)

    def _mourn(self, playing: _Playing, death: Death) -> None:
        """Finds the graph that killed a worker, and makes a suspect of it."""
        session, lane = playing.session, playing.lane
        evidence, killed = _evidence(death), death.kind is DeathKind.KILLED
        if death.case is None:
            # Someone may have killed it. Anything else that happens between cases is ours.
            if not killed and (path := self._store.add_bug(evidence, None)):
                self._audience.warn(f"a worker died between two graphs; see {path}")
            return
        target = lane.target
        if death.case.startswith(b"neuri-graph"):
            target = session.library.eager
            origin, parent = lane.ledger.page(playing.hand.page).in_flight()
            descent = death.case.rpartition(b"\n# ")[2].decode()
            victim = Candidate(Graph.parse(death.case), origin, False, parent, descent)
            for api in () if killed else victim.graph.apis[-1:]:
                session.news.post(messages.Deadly(api))
        else:
            batch: tuple[Candidate, ...] = pickle.loads(death.case)
            if len(batch) > 1:
                lane.retries += filter(None, (batch[part::_PARTS] for part in range(_PARTS)))
                return
            [victim] = batch
        if killed:
            session.suspects.dismissed[KILLED] += 1
            self._audience.warn(f"a worker was {KILLED}. If that goes on, lower --jobs.")
            return
        page = lane.ledger.page(self._settings.jobs)
        page.count(victim.origin, Outcome.FAULT, False, len(victim.graph))
        assert lane.crew.server is not None
        hung = death.kind is DeathKind.HANG
        lane.crew.server.call(charge_death, lane.target, victim.origin, victim.parent, hung)
        suspect = Suspect(victim.graph, target, death_verdict(death), victim.lineage)
        session.suspects.add(suspect, evidence)


def _evidence(death: Death) -> str:
    parts = {
        "Native stack": "\n".join(f"  {frame}" for frame in death.native_stack),
        "Python stack": death.python_stack,
        "The worker's last output": death.stderr.strip(),
    }
    return "\n\n".join([str(death), *(f"{name}:\n{text}" for name, text in parts.items() if text)])
