"""What the fast loop and the judged loop share."""

import pickle
import time
import traceback
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext

from neuri.coverage import Collector, Sites
from neuri.coverage.tracer import Tracer
from neuri.errors import UserError
from neuri.fuzz.aim.change import CHANGED
from neuri.fuzz.aim.pursuit import FINDING
from neuri.fuzz.aim.watch import Watch
from neuri.fuzz.heuristics.triggers import TriggerRecords
from neuri.fuzz.messages import (
    Config,
    Deadly,
    Event,
    Found,
    Notice,
    Reached,
    SetAside,
    SliceOver,
    TimeSlice,
)
from neuri.fuzz.proposer import Proposer
from neuri.fuzz.sources.base import Candidate
from neuri.fuzz.sources.catalogue import Catalogue
from neuri.gpu import NoContext
from neuri.graph import Graph, find_arrays_in
from neuri.graph.outcome import Outcome, Result
from neuri.graph.value_steps import without_value_steps
from neuri.libraries.common.library import no_native_files
from neuri.process import Channel
from neuri.rules import load_rules
from neuri.store import Entry
from neuri.store.changes import OurBug
from neuri.triage import Known, Suspect

# CPU seconds for one eager run. A mutant takes under a millisecond, and a hang costs all of this.
MUTANT_SECONDS = 1.0
# A seed may be a large model, and the first runs of all trap at thousands of sites.
SEED_SECONDS = 60.0
# What a new worker costs, in forking and in traps that fire again.
_DEATH_SECONDS = 0.1


class Loop(ABC):
    """The state of a fork server. Each worker runs time slices on its own copy."""

    channel: Channel  # A worker's line to the coordinator.
    page: int  # A worker's page of the stats.

    def __init__(self, config: Config, collector: Collector, tracer: Tracer | None) -> None:
        find_arrays_in(config.arrays)
        self.config = config
        self.library = config.library
        self.collector = collector
        change = config.focus.change
        self._watch = Watch(change, tracer, collector) if change and tracer else None
        self.backend = self.library.load()
        self.backend.preload()
        rules = load_rules(self.library.name, config.settings.rules, config.settings.inferred_rules)
        self.catalogue = Catalogue(rules, self.library.layer_space())
        self._absent = self.catalogue.leave_out(self.backend.lacks)
        # CPU seconds. It stands at 0 in a campaign that must be repeatable.
        self.clock: Callable[[], float] = float if config.settings.repeatable else time.thread_time
        self.proposers: dict[str, Proposer] = {}
        self._no_coverage: str | None = None
        self._known: Known | None = None
        self._triggers = TriggerRecords()
        self._deaths: Counter[str] = Counter()

    def arm(self) -> None:
        self.catalogue.rules.of_api("")  # Builds the index here, and not in each worker.
        self._no_coverage = self.config.numbering.arm(self.collector)
        if not self.library.native_files():
            self._no_coverage = no_native_files(self.library)

    def prepare_fork(self, events: list[Event]) -> str | None:
        """Brings the server up to date. If it has no native coverage, returns the reason."""
        self.learn(events)
        self.collector.prepare_fork()
        return self._no_coverage

    def serve(self, channel: Channel, page: int) -> None:
        """The main function of a worker."""
        self.channel, self.page = channel, page
        if self._absent:
            names = ", ".join(self._absent)
            channel.send(Notice(f"going on without what this {self.library.name} lacks: {names}"))
        while True:
            work: TimeSlice = channel.receive()
            self.learn(work.events)
            channel.send(SliceOver(self.run_slice(work)))

    @abstractmethod
    def run_slice(self, work: TimeSlice) -> float:
        """Returns an estimate of the CPU seconds that it took."""

    def learn(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Entry):
                self.learn_entry(event)
            elif isinstance(event, SetAside):
                self.catalogue.set_aside(event.number)
            elif isinstance(event, Deadly):
                self._deaths[event.api] += 1
            elif isinstance(event, Reached):
                if event.target in self.proposers:
                    self.proposers[event.target].learn_reach(event)
            elif isinstance(event, Found):
                if event.target in self.proposers:
                    self.proposers[event.target].note_finding(event.origin)
            else:
                self._known = event

    def learn_entry(self, entry: Entry) -> None:
        if entry.target in self.proposers:
            self.proposers[entry.target].learn(entry)

    def marking(self, marks: set[int]) -> AbstractContextManager[None]:
        """Adds the marks of the change, if there is one, that are reached meanwhile."""
        return self._watch.marking(marks) if self._watch else nullcontext()

    def take(self) -> Sites:
        """The new sites since the last call, those reached while `marking` among them."""
        return self._watch.take(self.config.seen) if self._watch else self.collector.take()

    def note_marks(
        self, target: str, candidate: Candidate, marks: set[int], passed: bool, variant: str = ""
    ) -> str:
        """Returns the patch's digest if the run passed through a changed line."""
        if not (self._watch and (change := self.config.focus.change)):
            return ""
        graph, closeness = without_value_steps(candidate.graph), change.closeness(marks)
        self.proposers[target].note_closeness(candidate, closeness)
        if self._watch.is_news(target, graph, marks) or candidate.lineage.startswith(FINDING):
            reached = Reached(target, graph, candidate.lineage, variant, frozenset(marks), passed)
            self.channel.send(reached)
        return change.digest if closeness >= CHANGED else ""

    def charge_death(self, target: str, victim: Candidate, hung: bool) -> None:
        self.proposers[target].charge(victim, _DEATH_SECONDS + hung * MUTANT_SECONDS)

    def avoids(self, candidate: Candidate, target: str) -> bool:
        """Whether the graph would most likely just run into a fault that we have found."""
        graph = candidate.graph
        # Every two deaths halve the share of an API's unchecked graphs that still run.
        if not candidate.checked and self._deaths and len(graph):
            deaths = self._deaths.get(graph.apis[-1], 0)
            if graph.digest % (1 << min(deaths // 2, 8)):
                return True
        return self._known is not None and self._known.avoids(graph, target, self._triggers.trusts)

    def note_triggers(self, graph: Graph, target: str, failed: bool) -> None:
        for trigger in self._known.triggers_in(graph, target) if self._known else ():
            self._triggers.note(trigger, failed)

    def is_duplicate(self, suspect: Suspect) -> bool:
        return self._known is not None and self._known.duplicate(suspect) is not None

    def begin(self, candidate: Candidate, seconds: float) -> None:
        """Starts the time limit of eager work. If that kills the worker, this graph is blamed."""
        self.channel.begin(describe_case(candidate), seconds)

    def run(self, candidate: Candidate, seconds: float = MUTANT_SECONDS) -> Result:
        """One eager run."""
        return self.run_case(candidate.graph, describe_case(candidate), seconds)

    def run_case(self, graph: Graph, case: bytes, seconds: float) -> Result:
        gpus = self.library.gpus
        self.channel.begin(case, seconds + gpus.PATIENCE if gpus else seconds)
        try:
            result = self.backend.run(graph)
        except (MemoryError, NoContext):
            raise
        except UserError as error:
            result = Result(Outcome.INVALID, str(error))
        except Exception:
            self.channel.send(OurBug(traceback.format_exc(), graph))
            result = Result(Outcome.BUG)
        self.channel.end()
        if gpus:
            gpus.after_run(self.collector)
        return result

    def typed(self, graph: Graph) -> Graph:
        """The graph of the last valid run, with the types that the run showed."""
        return graph.with_types(self.backend.observed_types())


def describe_case(candidate: Candidate) -> bytes:
    """What the coordinator needs to know if an eager run kills the worker."""
    return pickle.dumps((candidate.graph.text(), *candidate[1:]))
