"""The stored corpus."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from neuri._core import read_graphs
from neuri.errors import UserError
from neuri.files import write_whole
from neuri.graph import SUFFIX, parse_file
from neuri.store.changes import Compared, Kept, Replayed, Sites
from neuri.store.records import Entry
from neuri.store.table import Table

_SITE = np.dtype("<u4")
_WHICH = "WHERE target = ? AND digest = ?"


class Entries(Table):
    def add(self, entry: Entry, sites: Sites, stale: bool = False) -> bool:
        """Says whether the graph is new to the target's corpus. If not, it only gains the sites."""
        self._note(Kept(entry, sites, stale))
        key = _key(entry.target, entry.graph.digest)
        before = self._database.one(f"SELECT sites FROM entries {_WHICH}", *key)
        if before is not None:
            self._set_sites(key, before + _blob(sites))
            return False
        write_whole(self._folder.entry(entry.target, entry.graph.digest), entry.graph.text())
        row = (*key, entry.lineage, entry.cost, stale, _blob(sites))
        self._database.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", row)
        return True

    def of(self, target: str, skipped: Callable[[str], None]) -> Iterator[Kept]:
        """A target's corpus, in the order it was found."""
        query = "SELECT digest, lineage, cost, stale, sites FROM entries WHERE +target = ?"
        rows = self._database.execute(f"{query} ORDER BY rowid", (target,)).fetchall()
        folder = str(self._folder.corpus / target)
        paths = [f"{folder}/{digest}{SUFFIX}" for digest, *_ in rows]
        graphs = read_graphs([*map(os.fsencode, paths)])
        for path, quick, row in zip(paths, graphs, rows, strict=True):
            _, lineage, cost, stale, sites = row
            try:
                graph = quick or parse_file(path)
            except UserError as error:
                skipped(str(error))
                continue
            entry = Entry(target, graph, lineage, cost)
            yield Kept(entry, np.frombuffer(sites, _SITE), bool(stale))

    def sites(self, target: str) -> dict[int, Sites]:
        """The sites of each entry, by digest. No graph is read."""
        query = "SELECT digest, sites FROM entries WHERE +target = ?"
        rows = self._database.execute(query, (target,))
        return {int(digest, 16): np.frombuffer(sites, _SITE) for digest, sites in rows}

    def sites_of(self, target: str, digest: int) -> Sites:
        """Empty if the entry has been culled."""
        blob = self._database.one(f"SELECT sites FROM entries {_WHICH}", *_key(target, digest))
        return np.frombuffer(blob or b"", _SITE)

    def count(self, target: str, stale: bool = False) -> int:
        """Counts the target's entries, or with `stale` those that have not run on this build."""
        query = "SELECT count(*) FROM entries WHERE +target = ? AND stale >= ?"
        return int(self._database.one(query, target, stale))

    def targets(self) -> list[str]:
        return [name for [name] in self._database.execute("SELECT DISTINCT target FROM entries")]

    def outdate(self, target: str) -> None:
        """Forgets the sites, whose numbers belong to another build."""
        update = "UPDATE entries SET sites = x'', stale = 1 WHERE target = ?"
        self._database.execute(update, (target,))
        self._database.execute("DELETE FROM compared WHERE target = ?", (target,))

    def mark_replayed(self, target: str, digests: list[int]) -> None:
        self._note(Replayed(target, digests))
        keys = (_key(target, digest) for digest in digests)
        self._database.executemany(f"UPDATE entries SET stale = 0 {_WHICH}", keys)

    def mark_compared(self, change: Compared) -> None:
        self._note(change)
        target, digest, tried, *flags, sites = change
        row = (*_key(target, digest), json.dumps(tried), *flags, _blob(sites))
        self._database.execute("INSERT INTO compared VALUES (?, ?, ?, ?, ?, ?)", row)

    def compared(self, target: str) -> Iterator[Compared]:
        """In order. Culled entries are among them, so their compared sites still count."""
        query = "SELECT * FROM compared WHERE target = ? ORDER BY rowid"
        rows = self._database.execute(query, (target,)).fetchall()
        for _, digest, tried, compared, finished, sites in rows:
            progress = tuple(json.loads(tried)), bool(compared), bool(finished)
            yield Compared(target, int(digest, 16), *progress, np.frombuffer(sites, _SITE))

    def cull(self, target: str, digests: Iterable[int], reassigned: Mapping[int, Sites]) -> None:
        """Drops entries, and gives the others new sites."""
        for digest, sites in reassigned.items():
            self._set_sites(_key(target, digest), _blob(sites))
        keys = [_key(target, digest) for digest in digests]
        self._database.executemany("INSERT INTO culled VALUES (?, ?)", keys)
        self._database.executemany(f"DELETE FROM entries {_WHICH}", keys)

    def sweep(self, target: str) -> None:
        """Deletes the files of culled entries. Call it once the cull is committed."""
        folder = self._folder.corpus / target
        query = "SELECT digest FROM culled WHERE target = ? EXCEPT SELECT digest FROM entries"
        rows = self._database.execute(f"{query} WHERE target = ?", (target, target))
        culled = {f"{digest}{SUFFIX}" for [digest] in rows}
        for name in culled.intersection(os.listdir(folder)) if culled else ():
            (folder / name).unlink()

    def _set_sites(self, key: tuple[str, str], blob: bytes) -> None:
        self._database.execute(f"UPDATE entries SET sites = ? {_WHICH}", (blob, *key))


def _key(target: str, digest: int) -> tuple[str, str]:
    return target, f"{digest:016x}"


def _blob(sites: Sites) -> bytes:
    return sites.astype(_SITE).tobytes()
