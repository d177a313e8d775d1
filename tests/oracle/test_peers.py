"""Peers with different environments feed one set of sites, and outlive their deaths."""

import importlib
import os
import signal
import sys

import pytest

from neuri.coverage import Numbering, SiteSet
from neuri.oracle.peers import Coverage, Peers
from neuri.process import Death

SOURCE = """
import os

def run():
    if os.environ["SIDE"] == "left":
        return "left"
    else:
        return "right"
"""
LEFT, RIGHT = {"SIDE": "left"}, {"SIDE": "right"}


class Sided:
    """A library whose executor is the module above."""

    def executor(self, cache):
        sys.path.append(str(cache))
        return importlib.import_module("sided")


def run(peer, _):
    with peer.watching():
        return peer.executor.run()


def abort(peer, _):
    os.abort()


def server_pid(peer, _):
    return os.getppid()


@pytest.fixture
def set_up(tmp_path):
    (tmp_path / "sided").mkdir()
    (tmp_path / "sided" / "__init__.py").write_text(SOURCE)
    seen = SiteSet.create(tmp_path / "sites", 0)
    peers = Peers(Sided(), tmp_path, [], Coverage(Numbering.of([]), seen, [tmp_path / "sided"]))
    yield peers, seen
    peers.close()


def test_sites_are_reported_until_a_case_claims_them(set_up):
    peers, seen = set_up

    def sites(side):
        peers.reopen()
        assert peers.ask(side, run, None, 10) == side["SIDE"]
        return list(peers.take().sites)

    left = sites(LEFT)
    assert len(left) == 2  # The function's entry, and one way out of the `if`.
    assert sites(LEFT) == left
    seen.claim(left)
    assert sites(LEFT) == []
    assert len(sites(RIGHT)) == 1


def test_neither_a_dead_worker_nor_a_killed_server_costs_the_next_case(set_up):
    peers, _ = set_up
    assert isinstance(peers.ask(LEFT, abort, None, 10), Death)
    os.kill(peers.ask(LEFT, server_pid, None, 10), signal.SIGKILL)
    assert peers.ask(LEFT, run, None, 10) == "left"
