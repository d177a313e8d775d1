import multiprocessing
import pickle

import numpy as np
import pytest

from neuri.coverage import SiteSet
from neuri.coverage._native import KERNEL_SITES, PYTHON_SITES


def test_a_site_is_claimed_once_and_counted_by_kind(tmp_path):
    seen = SiteSet.create(tmp_path / "set", 100)
    last = 100 + PYTHON_SITES - 1
    assert seen.claim([3, 99, 3, 100]).tolist() == [3, 99, 100]
    assert seen.claim(np.array([99, last], np.uint32)).tolist() == [last]
    assert (len(seen), seen.native_count, seen.python_count) == (4, 2, 2)
    assert [site in seen for site in (3, 4, last, last + 1)] == [True, False, True, False]
    assert pickle.loads(pickle.dumps(seen)).sites().tolist() == [3, 99, 100, last]


def test_a_site_beyond_the_set_is_refused_and_nothing_is_claimed(tmp_path):
    seen = SiteSet.create(tmp_path / "set", 100)
    with pytest.raises(IndexError):
        seen.claim([1, 100 + PYTHON_SITES + KERNEL_SITES])
    assert len(seen) == 0


def test_only_a_site_set_opens(tmp_path):
    with pytest.raises(FileNotFoundError):
        SiteSet(tmp_path / "set")
    (tmp_path / "set").write_bytes(bytes(4096))
    with pytest.raises(ValueError, match="not a site set"):
        SiteSet(tmp_path / "set")


def test_racing_processes_share_out_the_sites(tmp_path):
    total = 2_000_000
    seen = SiteSet.create(tmp_path / "set", total)
    context = multiprocessing.get_context("fork")
    start, won = context.Barrier(3), context.SimpleQueue()

    def race():
        own, sites = SiteSet(tmp_path / "set"), np.arange(total, dtype=np.uint32)
        start.wait()
        won.put(len(own.claim(sites)))

    racers = [context.Process(target=race) for _ in range(3)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
        assert racer.exitcode == 0
    assert sum(won.get() for _ in racers) == len(seen) == total
