"""One library's part of a running campaign: its corpus, coverage, crews and suspects."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from neuri.campaign.crew import Crew
from neuri.campaign.lanes import SELF_CHECKS, Lane
from neuri.campaign.ledger import RECORD, SEED, Ledger
from neuri.campaign.messages import Briefing, Found, News, Rejected
from neuri.campaign.search.eager import EagerLoop
from neuri.campaign.search.judged import JudgedLoop
from neuri.campaign.search.loop import Loop
from neuri.campaign.seeds import Seed, arrays_of
from neuri.campaign.settings import Settings
from neuri.campaign.suspects import Suspects
from neuri.coverage import Numbering, Sites, SiteSet
from neuri.errors import UserError
from neuri.rules import shipped_version
from neuri.store import Store
from neuri.targets.base import Library
from neuri.triage import Known


class Session:
    def __init__(
        self,
        library: Library,
        numbering: Numbering,
        seeds: Sequence[Seed],
        shares: Mapping[str, float],
        store: Store,
        settings: Settings,
        warn: Callable[[str], None],
    ) -> None:
        self.library = library
        self.version = library.version() or ""
        self._identity = f"{self.version} {numbering.identity}"
        self.news: list[News] = []
        self.corpus_sizes: Counter[str] = Counter()
        self._numbering = numbering
        self._store = store
        self._settings = settings
        self._warn = warn
        self._scratch = store.folder.scratch / library.name
        self._scratch.mkdir(parents=True, exist_ok=True)
        self._seeds = list(seeds)
        self._rejected: set[Path] = set()
        self._told: Known | None = None
        # Workers claim sites before the graph is stored, so what is reported is counted apart.
        self.stored = self._site_set("stored")
        self._keep_arrays()
        self._warn_of_other_version()
        self.suspects = Suspects(library, store, settings, warn)

        eager = library.targets[0]
        judged = {name: shares[name] for name in library.targets[1:] if name in shares}
        asked = not settings.targets or eager in settings.targets
        if asked:
            judged[eager] = shares[eager] * SELF_CHECKS
        self._fast = self._crew("fast", EagerLoop, [eager])
        self._slow = self._crew("slow", JudgedLoop, list(judged))
        self.lanes = [Lane(eager, self._fast, shares[eager] - judged.get(eager, 0), False, asked)]
        self.lanes += [Lane(name, self._slow, share, True) for name, share in judged.items()]
        self._resume()

    @property
    def crews(self) -> list[Crew]:
        return [self._fast, self._slow]

    @property
    def seeded(self) -> bool:
        """Whether the fast loop has been through the seeds, which the other lanes start from."""
        return self.lanes[0].ledger.cursor(SEED) >= len(self._seeds)

    def keep(self, found: Found) -> None:
        if self._store.add_entry(found.entry, found.sites):
            self.corpus_sizes[found.entry.target] += 1
            self.news.append(found.entry)
        self.stored.claim(found.sites)

    def reject(self, seed: Rejected) -> None:
        self._warn(f"skipped {seed.path}: it does not run: {seed.message.partition(chr(10))[0]}")
        self._rejected.add(seed.path)
        if self._rejected >= {each.path for each in self._seeds}:
            raise UserError("none of the seeds runs")

    def share_known_faults(self) -> None:
        known = self.suspects.known
        if known is not None and known is not self._told:
            self._told = known
            self.news.append(known)

    def save(self) -> None:
        state = {"numbering": self._identity, "records": self.lanes[0].ledger.cursor(RECORD)}
        # Until the replay is complete, the stored sites are not those of this build.
        self._store.put(f"library {self.library.name}", {**state, "replayed": self._replayed})

    def cpu_seconds(self) -> float:
        return sum(crew.cpu_seconds() for crew in self.crews) + self.suspects.cpu_seconds()

    def close(self) -> None:
        for crew in self.crews:
            crew.close()
        self.suspects.close()
        shutil.rmtree(self._store.folder.scratch, ignore_errors=True)

    @property
    def _replayed(self) -> bool:
        return not self._replaying or self.seeded

    def _site_set(self, name: str) -> SiteSet:
        return SiteSet.create(self._scratch / f"{name}.sites", self._numbering.native_sites)

    def _crew(self, name: str, loop: Callable[[Briefing], Loop], targets: list[str]) -> Crew:
        # One page more than there are workers: the coordinator counts the dead on its own.
        pages = self._settings.jobs + 1
        ledgers = {
            target: Ledger.create(self._scratch / f"{name}.{target}.ledger", pages)
            for target in targets
        }
        folder = self._store.folder
        # The two crews have a set of sites each. A site that only a compiler has reached is still
        # news to the fast loop, whose corpus must reach it when it is replayed eagerly.
        seen = self._site_set(name)
        briefing = Briefing(
            self._settings,
            self.library,
            self._numbering,
            seen,
            ledgers,
            self._seeds,
            folder.arrays,
        )
        return Crew(loop, briefing, self.news, self._warn)

    def _resume(self) -> None:
        state = self._store.get(f"library {self.library.name}")
        self._replaying = bool(state) and (
            state["numbering"] != self._identity or not state["replayed"]
        )
        if self._replaying:
            self._warn(f"{self.library.name} has changed, so the corpus is run again first")
        elif state:
            self.lanes[0].ledger.move_cursor(RECORD, state["records"])
        for target in self.library.targets:
            is_eager = target == self.library.targets[0]
            if self._replaying:
                self._store.forget_sites(target)
            for entry, sites in self._store.entries(target, lambda why: self._warn(f"lost {why}")):
                self.corpus_sizes[target] += 1
                self.news.append(entry)
                self._claim(sites, self._fast if is_eager else self._slow)
                if self._replaying and is_eager:
                    path = self._store.folder.entry(target, entry.graph.digest)
                    self._seeds.append(Seed(path, entry.graph))

    def _claim(self, sites: Sites, crew: Crew) -> None:
        self.stored.claim(sites)
        crew.briefing.seen.claim(sites)

    def _keep_arrays(self) -> None:
        folder = self._store.folder.arrays
        for array in {path for seed in self._seeds for path in arrays_of(seed.graph)}:
            if not (folder / array.name).exists():
                folder.mkdir(exist_ok=True)
                os.replace(shutil.copyfile(array, self._scratch / array.name), folder / array.name)

    def _warn_of_other_version(self) -> None:
        name, installed = self.library.name, self.version
        learnt = shipped_version(name)
        if learnt and learnt.partition("+")[0] != installed.partition("+")[0]:
            self._warn(
                f"the rules were learnt from {name} {learnt}, and {installed} is installed. Any "
                f"that keep failing are set aside; `neuri infer {name}` learns them again."
            )
