"""The CPU time that the hub of a cluster takes for each node, with simulated nodes.

    python bench/hub_load.py CAMPAIGN [--nodes 10 50 200] [--finds 2] [--ray]

Each node reports the status of CAMPAIGN, a real one, and `--finds` graphs a second that are new to
the whole cluster: the worst case, as each must go to every other node. Their work is not counted.
"""

import argparse
import itertools
import pickle
import tempfile
import time
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neuri._core import Generator
from neuri.cluster.hub import run_on_cluster
from neuri.cluster.messages import Dispatch, Report
from neuri.fuzz.opening import Audience
from neuri.fuzz.settings import Settings, compile_cache
from neuri.rules import load_rules
from neuri.store import Entry, Status, Store
from neuri.store.changes import Kept

_ROUNDS = 8


class _Simulation(Audience):
    """The cluster and the audience."""

    def __init__(self, nodes: int, finds: int, status: Status) -> None:
        self._waiting = [_Node(f"node {number}", self) for number in range(nodes)]
        generator, sites = Generator(load_rules("torch"), 1), itertools.count(0, 4)

        def find() -> Kept:
            entry = Entry("torch.eager", generator.generate(2), "generate", 1e-3)
            return Kept(entry, np.arange(4, dtype=np.uint32) + next(sites))

        self.reports = [
            pickle.dumps(Report([find() for _ in range(finds)], status, ready=True))
            for _ in range(nodes * (_ROUNDS + 1))
        ]
        self.cpu_seconds: list[float] = []

    def newcomers(self, *_: object) -> list["_Node"]:
        nodes, self._waiting = self._waiting, []
        return nodes

    def update(self, status: Status) -> None:
        self.cpu_seconds.append(time.process_time())
        self.wants_to_stop = len(self.cpu_seconds) >= _ROUNDS


@dataclass
class _Node:
    name: str
    simulation: _Simulation

    def swap(self, dispatch: Dispatch) -> Future[Report]:
        pickle.dumps(dispatch)
        answer: Future[Report] = Future()
        ended = pickle.dumps(Report(ended=True))
        answer.set_result(pickle.loads(ended if dispatch.stop else self.simulation.reports.pop()))
        return answer

    def close(self, for_good: bool) -> None: ...


def _ray_call_seconds(calls: int = 1000) -> float:
    """What Ray adds in the hub to each exchange."""
    from neuri.cluster.local import start_local

    class Echo:
        def swap(self, payload: bytes) -> bytes:
            return payload

    with start_local(1) as ray:
        actor = ray.remote(Echo).remote()
        ray.get(actor.swap.remote(b""))
        start = time.process_time()
        for future in [actor.swap.remote(bytes(50_000)).future() for _ in range(calls)]:
            future.result()
        return (time.process_time() - start) / calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", type=Path)
    parser.add_argument("--nodes", type=int, nargs="+", default=[10, 50, 200])
    parser.add_argument("--finds", type=int, default=2)
    parser.add_argument("--ray", action="store_true", help="Measure a call through Ray too.")
    arguments = parser.parse_args()
    with Store(arguments.campaign) as store:
        status = store.status()
    for nodes in arguments.nodes:
        simulation = _Simulation(nodes, arguments.finds, status)
        with tempfile.TemporaryDirectory() as folder:
            settings = Settings(Path(folder), compile_cache(), targets=("torch.eager",))
            run_on_cluster(settings, simulation, simulation)
        rounds = np.diff(simulation.cpu_seconds[1:]).mean()
        print(
            f"{nodes:>5} nodes: {rounds:.3f} CPU s a round, {1000 * rounds / nodes:.2f} ms a node"
        )
    if arguments.ray:
        print(f"Ray adds {1000 * _ray_call_seconds():.2f} ms a node")


if __name__ == "__main__":
    main()
