"""A real Ray cluster of two nodes on loopback. Ray must not have been imported yet."""

import os
import pickle
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from neuri.cluster.launch import launch
from neuri.cluster.local import confined
from neuri.libraries.registry import registered
from neuri.process import procfs


@contextmanager
def two_nodes():
    """Gives the head's address, and a function that kills the other node."""
    with confined() as options, tempfile.TemporaryDirectory() as folder:
        os.environ["RAY_TMPDIR"] = folder
        from ray.cluster_utils import Cluster

        cluster, options = Cluster(), {**options, "num_cpus": 1, "node_ip_address": "127.0.0.1"}
        try:
            cluster.add_node(**options)
            other = cluster.add_node(**options)
            yield cluster.address, lambda: cluster.remove_node(other, allow_graceful=False)
        finally:
            cluster.shutdown()


def listening_addresses():
    """Of this process and its descendants, as /proc spells them."""
    sockets = set()
    for pid in [os.getpid(), *procfs.descendants(os.getpid())]:
        for link in Path(f"/proc/{pid}/fd").glob("*"):
            with suppress(OSError):
                sockets.add(os.readlink(link))
    tables = [path for path in map(Path, ("/proc/net/tcp", "/proc/net/tcp6")) if path.exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    listening = [row for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    return {row[1].partition(":")[0] for row in listening}


def _lose_a_node(library, settings, result):
    from tests.fuzz.guided_fake import Listener

    listener, seen = Listener(), {}
    with two_nodes() as (address, kill), registered(library):

        def is_done(status):
            working = list(Path(os.environ["TMPDIR"]).glob("neuri-node-*/out/corpus"))
            if not seen and len(working) == 2:
                seen["listening"] = listening_addresses()
                kill()
            if any("lost the node" in warning for warning in listener.warnings):
                return status.tally.runs > seen.setdefault("runs", status.tally.runs) + 200
            return False

        listener.until = is_done
        launch(replace(settings, ray=address), listener)
    result.write_bytes(pickle.dumps((seen, listener.warnings)))


if __name__ == "__main__":
    _lose_a_node(*pickle.load(sys.stdin.buffer))
