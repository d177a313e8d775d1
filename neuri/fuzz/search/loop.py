"""What the eager loop and the loop of the judged targets share."""

import time
import traceback
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable

from neuri.coverage import Probe
from neuri.errors import UserError
from neuri.fuzz.messages import Briefing, Bug, Deadly, News, SetAside, Turn, TurnOver
from neuri.fuzz.search.catalogue import Catalogue
from neuri.fuzz.search.proposer import Proposer
from neuri.gpu import NoContext
from neuri.graph import Graph, find_arrays_in
from neuri.graph.outcome import Outcome, Result
from neuri.libraries.common.library import no_native_files
from neuri.process import Channel
from neuri.rules import load_rules
from neuri.store import Entry
from neuri.triage import Known

# CPU seconds for one eager run. A mutant takes under a millisecond, and a hang costs all of this.
MUTANT_SECONDS = 1.0
# A seed may be a large model, and the first runs of all trap at thousands of sites.
SEED_SECONDS = 60.0
# What a new worker costs, in forking and in traps that fire again.
_DEATH_SECONDS = 0.1


class Loop(ABC):
    """The state of a fork server. Its workers play turns on their copies of it."""

    def __init__(self, briefing: Briefing, probe: Probe) -> None:
        find_arrays_in(briefing.arrays)
        self.briefing = briefing
        self.probe = probe
        self.backend = briefing.library.load()
        self.backend.preload()
        settings = briefing.settings
        rules = load_rules(briefing.library.name, settings.rules, settings.inferred_rules)
        self.catalogue = Catalogue(rules, briefing.library.layer_space())
        self.proposers: dict[str, Proposer] = {}
        self.no_coverage: str | None = None
        self.lineage = ""  # Of the graph in hand.
        self._known: Known | None = None
        self._deaths: Counter[str] = Counter()

    def arm(self) -> None:
        self.catalogue.rules.of_api("")  # Builds the index here, and not in each worker.
        self.no_coverage = self.briefing.numbering.arm(self.probe)
        if not self.briefing.numbering.files:
            self.no_coverage = no_native_files(self.briefing.library)

    @abstractmethod
    def play(self, turn: Turn, channel: Channel, page: int) -> float:
        """Plays a turn, and returns an estimate of its CPU seconds."""

    def learn(self, news: Iterable[News]) -> None:
        for item in news:
            if isinstance(item, Entry):
                self.learn_entry(item)
            elif isinstance(item, SetAside):
                self.catalogue.set_aside(item.number)
            elif isinstance(item, Deadly):
                self._deaths[item.api] += 1
            else:
                self._known = item

    def learn_entry(self, entry: Entry) -> None:
        if entry.target in self.proposers:
            self.proposers[entry.target].learn(entry)

    def avoids(self, graph: Graph, checked: bool, target: str) -> bool:
        """Whether the graph would most likely just run into a fault that we have."""
        # An API is probed half as often after each second death.
        if not checked and self._deaths and len(graph):
            deaths = self._deaths.get(graph.apis[-1], 0)
            if graph.digest % (1 << min(deaths // 2, 8)):
                return True
        return self._known is not None and self._known.contains(graph, target)

    def run(self, graph: Graph, channel: Channel, seconds: float = MUTANT_SECONDS) -> Result:
        """One eager run. If it ends this worker, the coordinator gets the graph."""
        gpus = self.briefing.library.gpus
        channel.begin(self.case(graph), seconds + gpus.PATIENCE if gpus else seconds)
        try:
            result = self.backend.run(graph)
        except (MemoryError, NoContext):
            raise
        except UserError as error:
            result = Result(Outcome.INVALID, str(error))
        except Exception:
            channel.send(Bug(traceback.format_exc(), graph))
            result = Result(Outcome.BUG)
        channel.end()
        if gpus:
            gpus.after_run(self.probe)
        return result

    def case(self, graph: Graph) -> bytes:
        """What the coordinator gets if an eager run of the graph in hand ends the worker."""
        return f"{graph.text()}# {self.lineage}".encode()

    def typed(self, graph: Graph) -> Graph:
        """The graph of the last valid run, with the types that the run showed."""
        return graph.with_types(self.backend.observed_types())

    def clock(self) -> float:
        return 0.0 if self.briefing.settings.repeatable else time.thread_time()


def serve(loop: Loop, channel: Channel, page: int) -> None:
    """A worker's life."""
    while True:
        turn: Turn = channel.receive()
        loop.learn(turn.news)
        estimate = loop.play(turn, channel, page)
        channel.send(TurnOver(estimate))


def prepare_fork(loop: Loop, news: list[News]) -> str | None:
    """Brings a server up to date, and says why it has no native coverage, if so."""
    loop.learn(news)
    loop.probe.prepare_fork()
    return loop.no_coverage


def charge_death(loop: Loop, target: str, origin: int, parent: int | None, hung: bool) -> None:
    loop.proposers[target].charge(origin, parent, _DEATH_SECONDS + hung * MUTANT_SECONDS)
