import itertools
import os
import signal

import pytest

from neuri.process import DeathKind, Pool, RemoteError, Server
from tests.process import jobs
from tests.process.jobs import AMPLE


def test_a_death_costs_one_item(server):
    with Pool(server, 2) as pool:
        results = dict(pool.map(jobs.square, [1, "crash", 2, "hang", 3, 4], seconds=0.3))
    crash, hang = results.pop("crash"), results.pop("hang")
    assert results == {1: 1, 2: 4, 3: 9, 4: 16}
    assert (crash.kind, crash.case) == (DeathKind.CRASH, b"third call")
    assert hang.kind is DeathKind.HANG


def test_workers_are_reused_across_maps(server):
    with Pool(server, 2) as pool:
        first, second = ({pid for _, pid in pool.map(jobs.pid, range(9), AMPLE)} for _ in range(2))
    assert len(first) == 2 and first == second


def test_jobs_are_spread_over_servers(server):
    with Server(list, "x") as other, Pool([server, other], 2) as pool:
        assert sorted(state for _, state in pool.map(jobs.state_for, "ab", AMPLE)) == [[], ["x"]]


def test_an_abandoned_map_leaves_no_stale_answers(server):
    with Pool(server, 2) as pool:
        endless = pool.map(jobs.square, itertools.count(), AMPLE)
        next(endless)
        endless.close()
        assert dict(pool.map(jobs.square, [7, 8, 9], AMPLE)) == {7: 49, 8: 64, 9: 81}


def test_a_worker_that_died_idle_costs_nothing(server):
    with Pool(server, 1) as pool:
        [(_, pid)] = pool.map(jobs.pid, [0], AMPLE)
        os.kill(pid, signal.SIGKILL)
        while os.path.exists(f"/proc/{pid}"):
            server.call(len)
        server.call(len)  # The server has finished reaping once it answers.
        assert list(pool.map(jobs.square, [3], AMPLE)) == [(3, 9)]


def test_our_bug_stops_the_map(server):
    with Pool(server, 1) as pool, pytest.raises(RemoteError, match="TypeError"):
        list(pool.map(jobs.square, [None], AMPLE))
