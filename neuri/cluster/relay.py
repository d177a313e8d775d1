"""Stores the changes of each machine, and decides which of them the others hear."""

import pickle
from collections.abc import Hashable
from typing import NamedTuple

from neuri.coverage import SiteSet
from neuri.fuzz.opening import Audience, Campaign
from neuri.graph import copy_arrays
from neuri.store.changes import Change, Closed, Filed, Kept, Opened, OurBug


class _Item(NamedTuple):
    source: Hashable
    pickled: bytes
    entry: tuple[str, int] | None  # The target and digest, if it is one.


class Relay:
    def __init__(self, campaign: Campaign, audience: Audience) -> None:
        store = self._store = campaign.store
        self._audience = audience
        self._corpora = {name: each for each in campaign.corpora for name in each.library.targets}
        # As on each machine, a site that only a compiler has reached is news to the fast loop.
        self._seen: dict[str, SiteSet] = {}
        for corpus in campaign.corpora:
            fast, slow = (campaign.memory.site_set(corpus.numbering.native_sites) for _ in "fs")
            self._seen |= dict.fromkeys(corpus.library.targets, slow)
            self._seen[corpus.library.eager] = fast
        self._log: list[_Item | None] = []
        self._outdated: list[bytes] = []
        for corpus in campaign.corpora:
            for kept in corpus.load():
                self._seen[kept.entry.target].claim(kept.sites)
                self._post(None, kept._replace(stale=False))
                if kept.stale:
                    self._outdated.append(pickle.dumps(kept))
        stale = store.findings.stale()
        for finding in store.findings.all():
            self._post(None, filed := store.findings.packed(finding))
            if finding in stale:
                self._outdated.append(pickle.dumps(filed._replace(stale=True)))
        # The machine that triages each pending suspect. None until one is told of it.
        self._suspects: dict[str, tuple[Hashable, Opened]] = {
            suspect.signature: (None, Opened(suspect, "", True))
            for suspect in store.suspects.pending(audience.warn)
            if suspect.target in self._corpora
        }
        self._has_unassigned = True

    @property
    def place(self) -> int:
        return len(self._log)

    def news(self, reader: Hashable, place: int, with_outdated: bool) -> list[bytes]:
        news = [item.pickled for item in self._log[place:] if item and item.source is not reader]
        if with_outdated:
            # A graph is stale if it is so when first added, and a finding if so when last filed.
            news, self._outdated = [*self._outdated, *news, *self._outdated], []
        if self._has_unassigned:
            self._has_unassigned = False
            for signature, (owner, opened) in self._suspects.items():
                if owner is None:
                    self._suspects[signature] = reader, opened
                    news.append(pickle.dumps(opened))
        return news

    def release(self, machine: Hashable) -> None:
        """Its suspects go to another."""
        for signature, (owner, opened) in self._suspects.items():
            if owner is machine:
                self._suspects[signature] = None, opened
                self._has_unassigned = True

    def take(self, source: Hashable, change: Change) -> None:
        if isinstance(change, Opened):
            copy_arrays(change.suspect.graph, self._store.folder.arrays, mend=True)
        if isinstance(change, Kept):
            self._keep(source, change)
        elif isinstance(change, Filed):
            self._file(source, change)
        elif self._store.apply(change) and isinstance(change, OurBug):
            self._audience.warn(f"a bug in neuri showed on a node; see {self._store.folder.bugs}")
        elif isinstance(change, Opened) and change.pending:
            self._suspects[change.suspect.signature] = source, change
        elif isinstance(change, Closed):
            self._suspects.pop(change.signature, None)

    def cull(self) -> None:
        """Machines that join from now on get the smaller corpus."""
        for corpus in set(self._corpora.values()):
            if corpus.finish_cull():
                self._withdraw(corpus.library.eager)
            corpus.start_cull()

    def _withdraw(self, target: str) -> None:
        """The entries that stay have inherited the sites of the dropped."""
        sites = self._store.entries.sites(target)
        for place, item in enumerate(self._log):
            if item and item.entry and item.entry[0] == target:
                self._log[place] = None
                if item.entry[1] in sites:
                    kept = pickle.loads(item.pickled)._replace(sites=sites.pop(item.entry[1]))
                    self._log[place] = item._replace(pickled=pickle.dumps(kept))

    def _keep(self, source: Hashable, kept: Kept) -> None:
        entry = kept.entry
        if entry.origin == "seed":
            copy_arrays(entry.graph, self._store.folder.arrays, mend=True)
        kept = kept._replace(sites=self._seen[entry.target].claim(kept.sites))
        if len(kept.sites) or entry.origin == "seed":
            is_new = self._store.apply(kept)
            self._corpora[entry.target].count(kept, is_new)
            if is_new or len(kept.sites):
                self._post(source, kept)

    def _file(self, source: Hashable, filed: Filed) -> None:
        states = {each.id: each.state for each in self._store.findings.all()}
        self._store.apply(filed)
        if states.get(filed.finding.id) != filed.finding.state:
            self._audience.announce(filed.finding)
            self._post(source, filed)

    def _post(self, source: Hashable, change: Kept | Filed) -> None:
        entry = (
            (change.entry.target, change.entry.graph.digest) if isinstance(change, Kept) else None
        )
        self._log.append(_Item(source, pickle.dumps(change), entry))
