from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from neuri.store import Store
from tests.coverage.sample import needs_traps
from tests.fuzz import guided_fake

pytestmark = needs_traps


class Caching(guided_fake.Backend):
    """Its first run of each graph fills a cache, by code that no other run reaches."""

    def run(self, graph):
        self._started = graph.digest in self.cache
        self.cache.add(graph.digest)
        with self.log.open("a") as file:
            file.write(f"{graph.digest}\n")
        return super().run(graph)


@dataclass
class WithCache(guided_fake.GuidedFake):
    log: Path | None = None

    def load(self):
        backend = Caching(self.file)
        backend.cache, backend.log = set(), self.log
        return backend


def test_sites_that_never_repeat_do_not_make_every_graph_run_twice(campaign, library, tmp_path):
    status, _ = campaign(library=WithCache(library.file, log=tmp_path / "log"), seed=1, runs=1500)
    repeated = sum(n > 1 for n in Counter((tmp_path / "log").read_text().split()).values())
    assert status.corpus > 50 and repeated < status.tally.valid / 2
    with Store(tmp_path / "out") as store:
        assert all(map(len, store.entries.sites("fake.eager").values()))
