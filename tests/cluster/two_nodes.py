"""A real Ray cluster of two nodes on loopback. Ray must not have been imported yet."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from neuri.cluster.hub import run_on_cluster
from neuri.cluster.local import start_local
from neuri.cluster.on_ray import RayCluster
from neuri.targets.registry import registered
from neuri.worker import procfs


@contextmanager
def two_nodes():
    """Gives the head's address, and a function that kills the other node."""
    with start_local(1, log_to_driver=False) as ray:
        address = ray.get_runtime_context().gcs_address
        command = [
            *(sys.executable, "-m", "ray.scripts.scripts", "start", "--block"),
            *(f"--address={address}", "--node-ip-address=127.0.0.1", "--disable-usage-stats"),
            *("--num-cpus=1", '--resources={"TPU": 0}', f"--object-store-memory={100 << 20}"),
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as node:

            def kill():
                for pid in [node.pid, *procfs.descendants(node.pid)] if node.poll() is None else ():
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)

            try:
                yield address, kill
            finally:
                kill()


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
    from tests.campaign.guided_fake import Listener

    listener, seen = Listener(), {}
    with two_nodes() as (_, kill), registered(library):

        def is_done(status):
            working = list(Path(os.environ["TMPDIR"]).glob("neuri-node-*/out/corpus"))
            if not seen and len(working) == 2:
                seen["listening"] = listening_addresses()
                kill()
            if any("lost the node" in warning for warning in listener.warnings):
                return status.tally.runs > seen.setdefault("runs", status.tally.runs) + 200
            return False

        listener.until = is_done
        run_on_cluster(settings, listener, RayCluster(sys.modules["ray"], settings))
    result.write_bytes(pickle.dumps((seen, listener.warnings)))


if __name__ == "__main__":
    _lose_a_node(*pickle.load(sys.stdin.buffer))
