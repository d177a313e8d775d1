"""Stores the changes of each machine, and decides which of them to pass on to the others."""

import pickle
from collections.abc import Hashable
from typing import NamedTuple

from neuri.fuzz.opening import Campaign
from neuri.graph import copy_arrays, lineage
from neuri.store.changes import Change, Closed, Compared, Filed, Kept, Opened, OurBug


class _Item(NamedTuple):
    source: Hashable
    pickled: bytes
    entry: tuple[str, int] | None  # The target and digest, if it is one.


class Relay:
    def __init__(self, campaign: Campaign) -> None:
        store = self._store = campaign.store
        self._audience = campaign.audience
        self._corpora = {name: each for each in campaign.corpora for name in each.library.targets}
        self._log: list[_Item | None] = []
        self._outdated: list[bytes] = []
        for corpus in campaign.corpora:
            for kept in corpus.load():
                self._post(None, kept._replace(stale=False))
                if kept.stale:
                    self._outdated.append(pickle.dumps(kept))
            for compared in store.entries.compared(corpus.library.eager):
                self._post(None, compared)
        stale = store.findings.stale()
        for finding in store.findings.all():
            self._post(None, filed := store.findings.packed(finding))
            if finding in stale:
                self._outdated.append(pickle.dumps(filed._replace(stale=True)))
        # The machine that triages each pending suspect. None until one is told of it.
        self._suspects: dict[str, tuple[Hashable, Opened]] = {
            suspect.signature: (None, Opened(suspect, "", True))
            for suspect in store.suspects.pending(self._audience.warn)
            if suspect.target in self._corpora
        }
        self._has_unassigned = True

    @property
    def place(self) -> int:
        return len(self._log)

    def changes_for(self, reader: Hashable, place: int, with_outdated: bool) -> list[bytes]:
        changes = [item.pickled for item in self._log[place:] if item and item.source is not reader]
        if with_outdated:
            # Sent twice, since a store keeps a graph's first `stale` flag and a finding's last.
            changes, self._outdated = [*self._outdated, *changes, *self._outdated], []
        if self._has_unassigned:
            self._has_unassigned = False
            for signature, (owner, opened) in self._suspects.items():
                if owner is None:
                    self._suspects[signature] = reader, opened
                    changes.append(pickle.dumps(opened))
        return changes

    def release(self, machine: Hashable) -> None:
        """The machine has left, so its suspects go to another."""
        for signature, (owner, opened) in self._suspects.items():
            if owner is machine:
                self._suspects[signature] = None, opened
                self._has_unassigned = True

    def take(self, source: Hashable, change: Change) -> None:
        if isinstance(change, Opened):
            copy_arrays(change.suspect.graph, self._store.folder.arrays, mend=True)
        if isinstance(change, Kept):
            self._keep(source, change)
        elif isinstance(change, Compared):
            self._corpora[change.target].add_compared(change)
            self._post(source, change)
        elif isinstance(change, Filed):
            self._file(source, change)
        elif self._store.apply(change) and isinstance(change, OurBug):
            self._audience.warn(f"a bug in neuri showed on a node; see {self._store.folder.bugs}")
        elif isinstance(change, Opened) and change.pending:
            self._suspects[change.suspect.signature] = source, change
        elif isinstance(change, Closed):
            self._suspects.pop(change.signature, None)

    def cull(self) -> None:
        """Culls the corpora as is due. Machines that join later get the smaller corpus."""
        for corpus in set(self._corpora.values()):
            if corpus.finish_cull():
                self._withdraw(corpus.library.eager)
            corpus.start_cull()

    def _withdraw(self, target: str) -> None:
        """Takes culled entries out of the log, and updates the sites of those that stay."""
        sites = self._store.entries.sites(target)
        for place, item in enumerate(self._log):
            if item and item.entry and item.entry[0] == target:
                self._log[place] = None
                if item.entry[1] in sites:
                    kept = pickle.loads(item.pickled)._replace(sites=sites.pop(item.entry[1]))
                    self._log[place] = item._replace(pickled=pickle.dumps(kept))

    def _keep(self, source: Hashable, kept: Kept) -> None:
        corpus = self._corpora[kept.entry.target]
        kept = kept._replace(sites=corpus.seen(kept.entry.target).claim(kept.sites))
        if len(kept.sites) or kept.entry.origin == lineage.SEED:
            is_new = corpus.add(kept)
            corpus.await_comparison(kept)
            if is_new or len(kept.sites):
                self._post(source, kept)

    def _file(self, source: Hashable, filed: Filed) -> None:
        states = {each.id: each.state for each in self._store.findings.all()}
        self._store.apply(filed)
        if states.get(filed.finding.id) != filed.finding.state:
            self._audience.announce(filed.finding)
            self._post(source, filed)

    def _post(self, source: Hashable, change: Kept | Compared | Filed) -> None:
        entry = (
            (change.entry.target, change.entry.graph.digest) if isinstance(change, Kept) else None
        )
        self._log.append(_Item(source, pickle.dumps(change), entry))
