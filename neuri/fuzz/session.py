"""One library's part of a running campaign: its corpus, crews and suspects."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from neuri.errors import UserError
from neuri.fuzz.bulletin import Bulletin
from neuri.fuzz.corpus import Corpus
from neuri.fuzz.crew import Crew
from neuri.fuzz.diversity import read_diversity
from neuri.fuzz.lanes import SELF_CHECKS, Lane
from neuri.fuzz.ledger import BORROWED, RECORD, SEED, Ledger
from neuri.fuzz.memory import SharedMemory
from neuri.fuzz.messages import Briefing, Candidate, Found, Rejected
from neuri.fuzz.search.eager import EagerLoop
from neuri.fuzz.search.judged import JudgedLoop
from neuri.fuzz.search.loop import Loop
from neuri.fuzz.seeds import Seed
from neuri.fuzz.settings import Settings
from neuri.fuzz.suspects import Suspects
from neuri.graph import copy_arrays, lineage
from neuri.rules import shipped_version
from neuri.store import Status, Store, Tally, TargetStatus
from neuri.store.changes import Change, Filed, Kept, Opened
from neuri.triage import Known

_LARGE_CORPUS = 10_000


class Session:
    def __init__(
        self,
        corpus: Corpus,
        seeds: Sequence[Seed],
        shares: Mapping[str, float],
        store: Store,
        settings: Settings,
        memory: SharedMemory,
        warn: Callable[[str], None],
    ) -> None:
        library = self.library = corpus.library
        self.corpus = corpus
        self.news = Bulletin()
        self.target_seconds: defaultdict[str, float] = defaultdict(float)
        self.set_aside: set[str] = set()
        self._store = store
        self._settings = settings
        self._memory = memory
        self._warn = warn
        # The eager entries of an earlier build follow the user's seeds, and run as they do.
        self._seeds = list(seeds)
        self._replaying: list[int] = []
        self._given = {seed.path for seed in seeds}
        self._rejected: set[Path] = set()
        self._told: Known | None = None
        self._warn_of_other_version()
        self.suspects = Suspects(library, store, settings, warn)

        eager = library.eager
        judged = {name: shares[name] for name in [*library.targets][1:] if name in shares}
        asked = not settings.targets or eager in settings.targets
        if asked and library.targets[eager].variants:
            judged[eager] = shares[eager] * SELF_CHECKS
        self._fast = self._crew(EagerLoop, [eager])
        self._slow = self._crew(JudgedLoop, list(judged))
        self.lanes = [Lane(eager, self._fast, shares[eager] - judged.get(eager, 0), False, asked)]
        self.lanes += [Lane(name, self._slow, share, True) for name, share in judged.items()]
        # Its server imports the library while a large corpus is read, unless that adds seeds.
        if store.entries.count(eager) >= _LARGE_CORPUS and not store.entries.count(
            eager, stale=True
        ):
            self._fast.start()
        try:
            self._resume()
        except BaseException:
            self.close()
            raise

    @property
    def crews(self) -> list[Crew]:
        return [self._fast, self._slow]

    @property
    def seeded(self) -> bool:
        """Whether the fast loop has been through the seeds, which the other lanes start from."""
        return self.lanes[0].ledger.cursor(SEED) >= len(self._seeds)

    def keep(self, found: Found) -> None:
        if found.entry.origin == lineage.SEED:  # Any other graph has its arrays from a kept one.
            copy_arrays(found.entry.graph, self._store.folder.arrays, mend=True)
        self._count(Kept(*found), self._store.entries.add(*found))

    def adopt(self, change: Change) -> None:
        """Takes over another machine's graph, finding or suspect, if it is this library's."""
        match change:
            case Kept(entry) if entry.target in self.library.targets:
                self._count(change, self._store.apply(change))
                self._mark_seen(change)
            case Filed(about) | Opened(about) if about.target in self.library.targets:
                self._store.apply(change)
                self.suspects.reload()

    def batch_size(self, lane: Lane) -> int:
        return self.library.targets[lane.target].batch_size

    def reject(self, seed: Rejected) -> None:
        self._rejected.add(seed.path)
        if seed.path in self._given:
            reason = seed.message.partition("\n")[0]
            self._warn(f"skipped {seed.path}: it does not run: {reason}")
            if self._given <= self._rejected and not self.corpus.sizes.total():
                raise UserError("none of the seeds runs")

    def tend(self) -> None:
        """Passes on what has come to an end beside the turns."""
        eager = self.lanes[0]
        known = self.suspects.known
        if known is not None and known is not self._told:
            self._told = known
            self.news.post(known)
        if self._replaying and self.seeded:
            self._store.entries.mark_replayed(eager.target, self._replaying)
            if lost := len(self._rejected - self._given):
                self._warn(f"{lost:,} graphs of the corpus do not run on this {self.library.name}")
            self._replaying = []
        if dropped := self.corpus.finish_cull():
            self.news.withdraw(eager.target, dropped)
            self._fast.retire()
        self.corpus.state["records"] = eager.ledger.cursor(RECORD)

    def work(self) -> Status:
        """What this run has done."""
        triage = self.suspects.cpu_seconds()
        targets: dict[str, TargetStatus] = {}
        for lane in self.lanes:
            seconds = self.target_seconds[lane.target]
            origins = targets.setdefault(lane.target, TargetStatus(cpu_seconds=seconds)).origins
            for origin, tally in lane.ledger.tallies().items():
                # An eager target's self-checks are runs of their own kind.
                is_self_check = lane.judged and lane.target == self.lanes[0].target
                label = "self_check" if is_self_check else origin
                origins[label] = origins.get(label, Tally()) + tally
        for name, target in targets.items():
            target.diversity = read_diversity(self._settings.out, name)
        return Status(
            cpu_seconds=sum(crew.cpu_seconds() for crew in self.crews) + triage,
            triage_cpu_seconds=triage,
            set_aside=sorted(self.set_aside),
            dismissed=self.suspects.dismissed,
            # Every graph runs eagerly first, so the eager target's diversity is the library's.
            diversity={self.library.name: targets[self.lanes[0].target].diversity},
            targets=targets,
        )

    def close(self) -> None:
        for crew in self.crews:
            crew.close()
        self.suspects.close()

    def _crew(self, loop: Callable[[Briefing], Loop], targets: list[str]) -> Crew:
        # One page more than there are workers: the coordinator counts the dead on its own.
        pages = self._settings.jobs + 1
        ledgers = {name: Ledger.create(self._memory.file("ledger"), pages) for name in targets}
        # The two crews have a set of sites each. A site that only a compiler has reached is still
        # news to the fast loop, whose corpus must reach it when it is replayed eagerly.
        numbering = self.corpus.numbering
        briefing = Briefing(
            self._settings,
            self.library,
            numbering,
            self._memory.site_set(numbering.native_sites),
            ledgers,
            self._seeds,
            self._store.folder.arrays,
        )
        return Crew(loop, briefing, self.news, self._warn)

    def _resume(self) -> None:
        eager = self.lanes[0]
        eager.ledger.move_cursor(RECORD, self.corpus.state["records"])
        backlogs = {lane.target: lane.backlog for lane in self.lanes[1:]}
        for kept in self.corpus.load():
            target, graph = kept.entry.target, kept.entry.graph
            self.news.post(kept.entry)
            self._mark_seen(kept)
            if kept.stale and target == eager.target:
                self._seeds.append(Seed(self._store.folder.entry(target, graph.digest), graph))
                self._replaying.append(graph.digest)
            elif kept.stale and target in backlogs:
                backlogs[target].append(Candidate(graph, BORROWED, False, None, kept.entry.lineage))

    def _count(self, kept: Kept, is_new: bool) -> None:
        self.corpus.count(kept, is_new)
        if is_new:
            self.news.post(kept.entry)

    def _mark_seen(self, kept: Kept) -> None:
        crew = self._fast if kept.entry.target == self.lanes[0].target else self._slow
        crew.briefing.seen.claim(kept.sites)

    def _warn_of_other_version(self) -> None:
        name, installed = self.library.name, self.corpus.version
        learnt = shipped_version(name)
        if learnt and learnt.partition("+")[0] != installed.partition("+")[0]:
            self._warn(
                f"the rules were learnt from {name} {learnt}, and {installed} is installed. Any "
                f"that keep failing are set aside; `neuri infer {name}` learns them again."
            )
