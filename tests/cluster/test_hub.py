"""The hub, with agents in threads of this process in place of machines."""

import pickle
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import pytest

from neuri import __version__
from neuri.cluster.agent import Agent
from neuri.cluster.hub import Lost, run_on_cluster
from neuri.cluster.messages import Dispatch
from neuri.errors import UserError
from neuri.store import Store
from neuri.store.changes import Filed, Kept, Opened
from tests import fake_library as fake
from tests.coverage.sample import needs_traps
from tests.fuzz.guided_fake import Listener
from tests.fuzz.test_durability import assert_whole, eventually

pytestmark = needs_traps


class Machine:
    def __init__(self, name, version=__version__, build=None, dies_after=None):
        self.name, self._version, self._build, self._dies_after = name, version, build, dies_after
        self.heard, self.told = [], []
        self._ended = False

    def start(self, orders, seed):
        if self._build:
            orders = pickle.dumps(replace(pickle.loads(orders), builds={"fake": self._build}))
        self._agent = Agent(self._version, orders, 1, seed)
        return self

    def swap(self, dispatch):
        answer = Future()
        if self._dies_after and any(map(self._dies_after, self.told)):
            answer.set_exception(Lost())
            return answer
        self.heard += map(pickle.loads, dispatch.changes)
        report = pickle.loads(pickle.dumps(self._agent.swap(dispatch)))
        self._ended = report.ended
        for count, change in enumerate(report.changes, 1):
            self.told.append(change)
            if self._dies_after and self._dies_after(change):
                report.changes = report.changes[:count]
                break
        answer.set_result(report)
        return answer

    def close(self, for_good):
        eventually(lambda: self._ended or self._agent.swap(Dispatch(stop=True)).ended)


class Cluster:
    def __init__(self, *machines):
        self.waiting = list(machines)

    def newcomers(self, orders, random):
        machines, self.waiting = self.waiting, []
        return [machine.start(orders, random.getrandbits(32)) for machine in machines]


def on(cluster):
    return partial(run_on_cluster, cluster=cluster)


@pytest.mark.slow
def test_a_node_that_joins_late_gets_the_corpus_and_the_suspects_of_a_dead_one(
    campaign, seeds, tmp_path
):
    (seeds / "the_crash.graph").write_text(fake.chain("pad(_, -1)").text())
    first = Machine("first", dies_after=lambda change: isinstance(change, Opened))
    second, third = Machine("second"), Machine("third")
    cluster = Cluster(first)
    listener, late = Listener(), [second, third]

    def is_done(status):
        if any("lost the node first" in warning for warning in listener.warnings):
            cluster.waiting += late
            late.clear()
        return any(isinstance(change, Filed) for change in [*second.heard, *third.heard])

    listener.until = is_done
    status, _ = campaign(runs=None, listener=listener, runner=on(cluster))
    [opened, *_] = [change for change in first.told if isinstance(change, Opened)]
    adopted = [each.suspect for each in [*second.heard, *third.heard] if isinstance(each, Opened)]
    assert adopted.count(opened.suspect) == 1
    seed = next(change.entry for change in first.told if isinstance(change, Kept))
    assert second.heard[0].entry == third.heard[0].entry == seed
    assert len({each.id for each in listener.findings}) == status.findings > 0
    assert assert_whole(tmp_path / "out").tally.runs == status.tally.runs
    with Store(tmp_path / "out") as store:
        sites = [
            site for kept in store.entries.of("fake.eager", pytest.fail) for site in kept.sites
        ]
    assert len(sites) == len(set(sites))
    assert campaign(runs=10)[0].tally.runs == status.tally.runs + 10


def test_another_build_or_version_is_refused(campaign):
    cluster = Cluster(Machine("old", version="0.0.1"), Machine("odd", build="2.0 abc"))
    with pytest.raises(UserError, match="no node can take part") as refusal:
        campaign(runner=on(cluster))
    assert f"old: it has neuri {__version__}, not 0.0.1" in str(refusal.value)
    assert "odd: it has another build of fake (1.0, and the campaign has 2.0)" in str(refusal.value)


def test_a_node_replays_what_a_new_build_outdated(campaign, library, tmp_path):
    before, _ = campaign(runs=200)
    newer, cluster = replace(library, release="2.0"), Cluster(Machine("only"))
    status, _ = campaign(library=newer, runs=before.corpus + 500, runner=on(cluster))
    assert status.sites >= before.sites
    with Store(tmp_path / "out") as store:
        assert not any(kept.stale for kept in store.entries.of("fake.eager", pytest.fail))
