import importlib.util
import os
import pickle
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from neuri.cluster.on_ray import ray_cluster
from neuri.errors import UserError
from neuri.fuzz.settings import Settings
from tests.coverage.sample import needs_traps
from tests.fuzz.test_durability import assert_whole

LOOPBACK = {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}


@pytest.mark.slow
@needs_traps
@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed")
def test_two_nodes_on_loopback_survive_the_loss_of_one(campaign, library, seeds, tmp_path):
    out, root = tmp_path / "out", Path(__file__).parents[2]
    settings = Settings(out, tmp_path, (seeds,), ("fake.eager",), 400, rules=(campaign.rules,))
    with tempfile.TemporaryDirectory() as short:  # The path of a socket has 107 bytes at most.
        subprocess.run(
            [sys.executable, "-m", "tests.cluster.two_nodes"],
            input=pickle.dumps((library, settings, tmp_path / "result")),
            env={**os.environ, "PYTHONPATH": str(root), "TMPDIR": short},
            check=True,
        )
    seen, warnings = pickle.loads((tmp_path / "result").read_bytes())
    assert seen["listening"] and seen["listening"] <= LOOPBACK
    assert len([each for each in warnings if "lost the node" in each]) == 1
    status = assert_whole(out)
    assert status.tally.runs > seen["runs"] + 200 and status.corpus > 20


def test_a_wrong_address_is_refused_at_once(tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        wrong = {f"127.0.0.1:{silent.getsockname()[1]}": "no Ray cluster", "head": "HOST:PORT"}
        for address, message in wrong.items():
            settings = replace(Settings(tmp_path, tmp_path), ray=address)
            with pytest.raises(UserError, match=message), ray_cluster(settings):
                pass
