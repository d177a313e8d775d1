"""One library's part of a running campaign: its corpus, worker pools and suspects."""

from collections.abc import Callable
from pathlib import Path

from neuri.coverage import SiteSet
from neuri.errors import UserError
from neuri.fuzz.aim.change import CHANGED
from neuri.fuzz.aim.pursuit import FINDING, Pursuit
from neuri.fuzz.corpus import Corpus
from neuri.fuzz.diversity import read_diversity
from neuri.fuzz.fast_loop import FastLoop
from neuri.fuzz.judged_loop import JudgedLoop
from neuri.fuzz.loop import Loop
from neuri.fuzz.messages import Config, Event, Found, Reached, Rejected
from neuri.fuzz.opening import Campaign
from neuri.fuzz.progress import SELF_CHECK
from neuri.fuzz.queues import AIMED_SELF_CHECKS, SELF_CHECKS, Queue
from neuri.fuzz.seeds import Seed
from neuri.fuzz.sources.base import Candidate
from neuri.fuzz.stats import Stats
from neuri.fuzz.strategies import SEARCHES
from neuri.fuzz.suspects import Suspects
from neuri.fuzz.workers import EventLog, WorkerPool
from neuri.graph import lineage, read_graph
from neuri.oracle.verdict import DEATHS
from neuri.rules import shipped_version
from neuri.store import Entry, FindingRecord, State, Status, Tally, TargetStatus
from neuri.store.changes import Change, Compared, Filed, Kept, Opened
from neuri.triage import Known
from neuri.triage.report import GRAPH

_LARGE_CORPUS = 10_000


class Session:
    def __init__(self, campaign: Campaign, corpus: Corpus) -> None:
        library = self.library = corpus.library
        self.corpus = corpus
        self.log: EventLog = []
        self.set_aside: set[str] = set()
        self._campaign = campaign
        self._store = campaign.store
        self._warn = campaign.audience.warn
        self.focus = focus = campaign.focuses[library.name]
        # A kept graph is due every relation, so it waits for a run that names none.
        # The sites of one with neighbours are mostly theirs.
        corpus.compares = lambda graph: (
            focus.accepts(graph)
            and not (campaign.settings.variants or focus.change or focus.strangers(graph))
        )
        self.pursuit = Pursuit(focus.change, self._store.status().change) if focus.change else None
        # The eager entries of an earlier build are added after the user's seeds, and run as seeds.
        self._seeds = [seed for seed in campaign.seeds if seed.graph.library == library.name]
        self._seeds = [seed for seed in self._seeds if focus.accepts(seed.graph)]
        self._replaying: list[int] = []
        self._given = {seed.path for seed in self._seeds}
        self._rejected: set[Path] = set()
        self._posted: Known | None = None
        self._warn_of_other_version()
        self.suspects = Suspects(library, self._store, campaign.settings, self._warn, focus)

        eager, shares = library.eager, campaign.shares
        judged = {name: shares[name] for name in [*library.targets][1:] if name in shares}
        asked = not campaign.settings.leaves_out(eager)
        is_aimed = focus.is_aimed or campaign.settings.variants
        if asked and library.targets[eager].variants:
            judged[eager] = shares[eager] * (AIMED_SELF_CHECKS if is_aimed else SELF_CHECKS)
        fast = self._pool(FastLoop, [eager], corpus.fast_sites)
        slow = self._pool(JudgedLoop, list(judged), corpus.judged_sites)
        self.pools = [fast, slow]
        self.fast = Queue(eager, fast, shares[eager] - judged.get(eager, 0), False, asked)
        self.judged = [Queue(name, slow, share, True) for name, share in judged.items()]
        for queue in self.judged:  # Or every free worker would take a slow target's first slice.
            queue.last_spent = library.targets[queue.target].tuning.usual_seconds
        self.queues = [self.fast, *self.judged]
        # The server imports the library while a large corpus is read, unless that adds seeds.
        entries = self._store.entries
        if entries.count(eager) >= _LARGE_CORPUS and not entries.count(eager, stale=True):
            fast.start()
        try:
            self._resume()
        except BaseException:
            self.close()
            raise

    @property
    def seeded(self) -> bool:
        """Whether the fast loop has been through the seeds, which the other queues start from."""
        return self.fast.stats.cursor(lineage.SEED) >= len(self._seeds)

    @property
    def side_jobs(self) -> int:
        """How many of the campaign's jobs it takes up, besides those of time slices."""
        return self.suspects.busy + self.corpus.culling + sum(pool.starting for pool in self.pools)

    def keep(self, kept: Kept) -> None:
        self._add(kept)
        self.corpus.await_comparison(kept)

    def _add(self, kept: Kept) -> None:
        if self.corpus.add(kept) and self.focus.accepts(kept.entry.graph):
            self.log.append(kept.entry)

    def adopt(self, change: Change) -> None:
        """Takes over another machine's graph, finding or suspect, if it is this library's."""
        match change:
            case Kept(entry) if entry.target in self.library.targets:
                self._add(change)  # The machine that found it compares it.
            case Compared(target) if target in self.library.targets:
                self.corpus.add_compared(change)
            case Filed(about) | Opened(about) if about.target in self.library.targets:
                self._store.apply(change)
                self.suspects.reload()

    def note_reach(self, reached: Reached) -> None:
        assert self.pursuit is not None
        self.pursuit.note(reached)
        self.suspects.change_is_reached |= self.pursuit.change.closeness(reached.marks) >= CHANGED
        if reached.passed:
            self.log.append(reached)

    def _trace(self, finding: FindingRecord) -> None:
        """Notes whether a new finding passes through the change. Reduction may have left it."""
        if not (self.pursuit and self.suspects.last_patch == self.pursuit.change.digest):
            return
        self.pursuit.findings.add(finding.id)
        for queue in self.judged:
            is_compiled = queue.target == finding.target != self.library.eager
            if is_compiled and finding.kind not in DEATHS and finding.state is State.OPEN:
                graph = read_graph(Path(finding.reproducer).with_name(GRAPH))
                probe = Candidate(graph, "borrowed", False, None, FINDING + finding.id)
                stage, variant = self._stage_for(self.pursuit, queue), self.suspects.last_variant
                queue.retries.append((probe._replace(stage=stage, variant=variant),))

    def reject(self, seed: Rejected) -> None:
        self._rejected.add(seed.path)
        if seed.path in self._given:
            reason = seed.message.partition("\n")[0]
            self._warn(f"skipped {seed.path}: it does not run: {reason}")
            if self._given <= self._rejected and not (
                self.corpus.sizes.total() or self.focus.is_narrow
            ):
                raise UserError("none of the seeds runs")

    def tend(self) -> None:
        """Passes on the results of triage, of replaying an old corpus, and of culling."""
        if finding := self.suspects.collect():
            self._campaign.audience.announce(finding)
            self._credit(finding)
            self._trace(finding)
        known, eager = self.suspects.known, self.library.eager
        if known is not None and known is not self._posted:
            self._posted = known
            self._withdraw(lambda event: isinstance(event, Known))
            self.log.append(known)
        if self._replaying and self.seeded:
            self._store.entries.mark_replayed(eager, self._replaying)
            if lost := len(self._rejected - self._given):
                self._warn(f"{lost:,} graphs of the corpus do not run on this {self.library.name}")
            self._replaying = []
        if dropped := self.corpus.finish_cull():
            self._withdraw(
                lambda event: (
                    isinstance(event, Entry)
                    and event.target == eager
                    and event.graph.digest in dropped
                )
            )
            self.fast.pool.retire()
        self.corpus.state["records"] = self.fast.stats.cursor("record")

    def work(self) -> Status:
        """What this run has done."""
        targets: dict[str, TargetStatus] = {}
        for queue in self.queues:
            target = targets.setdefault(queue.target, TargetStatus())
            target.cpu_seconds += queue.cpu_seconds
            target.diversity = read_diversity(self._campaign.settings.out, queue.target)
            tallies = queue.stats.tallies()
            if tallies and queue.judged and queue.target == self.library.eager:
                tallies = {SELF_CHECK: sum(tallies.values(), Tally())}
            target.origins |= tallies
        triage = self.suspects.cpu_seconds()
        return Status(
            cpu_seconds=sum(pool.cpu_seconds() for pool in self.pools) + triage,
            triage_cpu_seconds=triage,
            set_aside=sorted(self.set_aside),
            dismissed=self.suspects.dismissed,
            # Every graph runs eagerly first, so the eager target's diversity is the library's.
            diversity={self.library.name: targets[self.library.eager].diversity},
            targets=targets,
            change=self.pursuit.summary() if self.pursuit else {},
        )

    def close(self) -> None:
        for pool in self.pools:
            pool.close()
        self.suspects.close()

    def _pool(self, loop: type[Loop], targets: list[str], seen: SiteSet) -> WorkerPool:
        settings, memory = self._campaign.settings, self._campaign.memory
        # Each worker has a page, and on the last one the coordinator counts graphs that killed one.
        stats = {name: Stats(memory.file("stats"), settings.jobs + 1) for name in targets}
        config = Config(
            settings,
            SEARCHES[settings.strategy],
            self.library,
            self.corpus.numbering,
            seen,
            stats,
            self._seeds,
            self._store.folder.arrays,
            self.focus,
        )
        return WorkerPool(loop, config, self.log, self._warn)

    def _resume(self) -> None:
        self.fast.stats.move_cursor("record", self.corpus.state["records"])
        for finding in self._store.findings.all():
            self._credit(finding)
        backlogs = {queue.target: queue.backlog for queue in self.judged}
        corpus = list(self.corpus.load())
        if self.pursuit:
            self._start_near(self.pursuit, corpus)
        for entry, _, stale in corpus:
            target, graph = entry.target, entry.graph
            if not self.focus.accepts(graph):
                continue
            self.log.append(entry)
            if stale and target == self.library.eager:
                self._seeds.append(Seed(self._store.folder.entry(target, graph.digest), graph))
                self._replaying.append(graph.digest)
            elif stale and target in backlogs:
                backlogs[target].append(Candidate(graph, "borrowed", False, None, entry.lineage))

    def _start_near(self, pursuit: Pursuit, corpus: list[Kept]) -> None:
        for queue in self.judged:
            own = (
                x
                for x in corpus
                if x.entry.target == queue.target and self.focus.accepts(x.entry.graph)
            )
            stage = self._stage_for(pursuit, queue)
            for entry, _, _ in pursuit.nearest(own, self.corpus.numbering.native_sites):
                queue.backlog.append(
                    Candidate(entry.graph, "borrowed", False, None, entry.lineage, stage)
                )

    def _stage_for(self, pursuit: Pursuit, queue: Queue) -> str:
        stage = pursuit.change.region.stage
        return stage if self.library.targets[queue.target].may_stop_at(stage) else ""

    def _credit(self, finding: FindingRecord) -> None:
        """An eager target's sources are credited for their suspects instead."""
        if finding.state is State.OPEN and finding.target != self.library.eager:
            self.log.append(Found(finding.target, lineage.origin(finding.lineage)))

    def _withdraw(self, is_outdated: Callable[[Event | None], bool]) -> None:
        self.log[:] = [None if is_outdated(event) else event for event in self.log]

    def _warn_of_other_version(self) -> None:
        name, installed = self.library.name, self.corpus.version
        learnt = shipped_version(name)
        if learnt and learnt.partition("+")[0] != installed.partition("+")[0]:
            self._warn(
                f"the rules were learnt from {name} {learnt}, and {installed} is installed. Any "
                f"that keep failing are set aside; `neuri infer {name}` learns them again."
            )
