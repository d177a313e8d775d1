"""Runs a campaign: hands out turns, stores what workers find, and reports progress."""

import math
import pickle
import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from random import Random
from typing import Protocol

from neuri.campaign import messages
from neuri.campaign.crew import Hand
from neuri.campaign.lanes import Lane, split_time
from neuri.campaign.messages import Candidate, Turn
from neuri.campaign.progress import Progress
from neuri.campaign.search.loop import charge_death
from neuri.campaign.seeds import Seed, bundled, read_seeds
from neuri.campaign.session import Session
from neuri.campaign.settings import Settings
from neuri.coverage import Numbering
from neuri.errors import UserError
from neuri.graph import Graph
from neuri.outcome import Outcome
from neuri.store import FindingRecord, Status, Store
from neuri.targets import registry
from neuri.targets.base import Library
from neuri.triage import Suspect, death_verdict
from neuri.worker import POLL_SECONDS, Death, DeathKind, wait

# Short, since a worker mutates what was found only from its next turn on.
_TURN_SECONDS = 0.25
# Batches start small and grow, so that every target gets its turn in a short campaign.
_FIRST_BATCH_SECONDS = 2.0
_COMMIT_SECONDS = 0.5
# Below a third, because an investigation may take longer than is usual.
_TRIAGE_SHARE = 0.3
# The fork server of the judged lanes is slow to start, so it waits until they are owed this much,
# and until the fast loop has had its first seconds, which are its best.
_START_UP_SECONDS = 3.0
_HEAD_START_SECONDS = 8.0
# A batch that killed its worker is judged again in this many parts.
_PARTS = 4
# A lane that finds nothing to run so many times in a row is done.
_IDLE_TURNS = 3
_NO_LIMIT = 1 << 62


class Audience(Protocol):
    """Whoever watches the campaign."""

    @property
    def wants_to_stop(self) -> bool: ...
    def numbering(self, library: Library) -> Numbering: ...
    def warn(self, message: str) -> None: ...
    def begin(self, status: Status) -> None: ...
    def update(self, status: Status) -> None: ...
    def announce(self, finding: FindingRecord) -> None: ...


@dataclass(frozen=True)
class _Playing:
    session: Session
    lane: Lane
    hand: Hand
    runs: int


def run_campaign(settings: Settings, audience: Audience) -> Status:
    seeds = read_seeds(settings.corpus or [bundled()], audience.warn)
    libraries = _libraries(settings, seeds, audience.warn)
    for place in settings.corpus:
        if settings.out.resolve().is_relative_to(place.resolve()):
            raise UserError(f"{settings.out} is inside the corpus {place}. Choose another --out.")
    shares = split_time(libraries, settings.targets)
    try:
        with Store(settings.out, write=True) as store, ExitStack() as resources:
            sessions = []
            for library in libraries:
                own = [seed for seed in seeds if seed.graph.library == library.name]
                numbering = audience.numbering(library)
                session = Session(library, numbering, own, shares, store, settings, audience.warn)
                resources.callback(session.close)
                sessions.append(session)
            progress = Progress(store, sessions, settings, shares)
            _Coordinator(settings, store, sessions, progress, audience).run()
            resources.close()
            return progress.commit()
    except (sqlite3.OperationalError, OSError) as error:
        if "full" not in str(error) and "No space" not in str(error):
            raise
        message = f"the disk of {settings.out} is full. Make room, and the campaign will resume."
        raise UserError(message) from error


def _libraries(settings: Settings, seeds: list[Seed], warn: Callable[[str], None]) -> list[Library]:
    seeded = list(dict.fromkeys(seed.graph.library for seed in seeds))
    if settings.targets:
        names = list(dict.fromkeys(registry.library_of(each).name for each in settings.targets))
    else:
        # With none installed, asking for the first gives its install command.
        names = [name for name in seeded if registry.known_library(name).version()] or seeded[:1]
        for name in sorted(set(seeded) - set(names)):
            warn(f"skipped the seeds for {name}, which is not installed")
    for name in set(names) - set(seeded):
        raise UserError(f"none of the seeds is for {name}")
    return [
        each.set_up_for(
            [name for name in settings.targets if name in each.targets], settings.device
        )
        for each in map(registry.library, names)
    ]


class _Coordinator:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        sessions: list[Session],
        progress: Progress,
        audience: Audience,
    ) -> None:
        self._settings = settings
        self._store = store
        self._sessions = sessions
        self._progress = progress
        self._audience = audience
        self._lanes = [(session, lane) for session in sessions for lane in session.lanes]
        self._playing: list[_Playing] = []
        # A resumed campaign must not repeat the draws of its earlier runs.
        self._random = Random(f"{settings.seed} {store.status().tally.runs}")
        self._triage_estimate = 0.0

    def run(self) -> None:
        self._audience.begin(self._progress.commit())
        end = time.monotonic() + (self._settings.seconds or math.inf)
        next_commit = 0.0
        while not self._audience.wants_to_stop and (now := time.monotonic()) < end:
            if not self._fill_places():
                break
            self._listen(POLL_SECONDS)
            if now >= next_commit:
                next_commit = now + _COMMIT_SECONDS
                self._audience.update(self._progress.commit())
        self._listen(0)

    def _fill_places(self) -> bool:
        """Starts work until `jobs` things are going on, and says whether anything is."""
        for session in self._sessions:
            if finding := session.suspects.collect():
                self._audience.announce(finding)
            session.share_known_faults()
        busy = len(self._playing) + sum(
            session.suspects.busy + sum(crew.starting for crew in session.crews)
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
        session, lane = min(ready, key=lambda pair: pair[1].progress)
        if lane.crew.server is None:
            lane.crew.start()
            return True
        runs = runs if lane.asked else _NO_LIMIT
        batch = lane.retries.popleft() if lane.retries else ()
        seconds = max(_FIRST_BATCH_SECONDS, lane.spent / 2) if lane.judged else _TURN_SECONDS
        turn = Turn(lane.target, self._random.getrandbits(64), [], runs, seconds, batch)
        self._playing.append(_Playing(session, lane, lane.crew.assign(turn), runs))
        lane.playing += 1
        return True

    def _is_ready(self, session: Session, lane: Lane) -> bool:
        if lane.crew.starting or lane.idle_turns >= _IDLE_TURNS:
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
        earned = sum(lane.spent for _, lane in self._lanes) * _TRIAGE_SHARE / (1 - _TRIAGE_SHARE)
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
                self._handle(by_worker[worker], worker.receive())
            if len(self._playing) < len(by_worker) or time.monotonic() > until:
                return

    def _handle(self, playing: _Playing, event: object) -> None:
        session = playing.session
        match event:
            case messages.Found():
                session.keep(event)
            case messages.TurnOver(estimate, diversity):
                if not playing.lane.judged:
                    self._progress.diversity[session.library.name] = diversity
                playing.lane.idle_turns = 0 if estimate else playing.lane.idle_turns + 1
                self._end_turn(playing, estimate)
            case Death():
                self._mourn(playing, event)
                self._end_turn(playing, _TURN_SECONDS)
            case messages.Suspected(target, graph, verdict):
                session.suspects.add(Suspect(graph, target, verdict), verdict.message)
            case messages.Dismissal(reason):
                session.suspects.dismissed[reason] += 1
            case messages.SetAside(_, heading):
                session.news.append(event)
                self._progress.set_aside.add(heading)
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
        self._progress.target_seconds[lane.target] += seconds
        lane.usual_turn = estimate if self._settings.repeatable else seconds
        lane.spent += lane.usual_turn
        lane.playing -= 1
        lane.crew.release(playing.hand)
        self._playing.remove(playing)

    def _mourn(self, playing: _Playing, death: Death) -> None:
        """Finds the graph that killed a worker, and makes a suspect of it."""
        session, lane = playing.session, playing.lane
        evidence = _evidence(death)
        if death.case is None:
            # Someone may have killed it. Anything else that happens between cases is ours.
            if death.signal != "SIGKILL" and (path := self._store.add_bug(evidence, None)):
                self._audience.warn(f"a worker died between two graphs; see {path}")
            return
        target = lane.target
        if death.case.startswith(b"neuri-graph"):
            target = session.library.targets[0]
            origin, parent = lane.ledger.page(playing.hand.page).in_flight()
            victim = Candidate(Graph.parse(death.case), origin, False, parent)
            session.news += map(messages.Deadly, victim.graph.apis[-1:])
        else:
            batch: tuple[Candidate, ...] = pickle.loads(death.case)
            if len(batch) > 1:
                lane.retries += filter(None, (batch[part::_PARTS] for part in range(_PARTS)))
                return
            [victim] = batch
        page = lane.ledger.page(self._settings.jobs)
        page.count(victim.origin, Outcome.FAULT, False, len(victim.graph))
        assert lane.crew.server is not None
        hung = death.kind is DeathKind.HANG
        lane.crew.server.call(charge_death, lane.target, victim.origin, victim.parent, hung)
        session.suspects.add(Suspect(victim.graph, target, death_verdict(death)), evidence)


def _evidence(death: Death) -> str:
    parts = {
        "Native stack": "\n".join(f"  {frame}" for frame in death.native_stack),
        "Python stack": death.python_stack,
        "The worker's last output": death.stderr.strip(),
    }
    return "\n\n".join([str(death), *(f"{name}:\n{text}" for name, text in parts.items() if text)])
