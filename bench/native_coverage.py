"""What native coverage of PyTorch costs: mapping, arming, forking, and running seen code.

python bench/native_coverage.py [--map]
"""

import argparse
import importlib
import os
import statistics
import tempfile
import time
import timeit
from pathlib import Path

from neuri.coverage import Collector, Numbering, SiteSet
from neuri.graph import Graph
from neuri.graph.outcome import VALID
from neuri.libraries.registry import library
from neuri.process import Server

GRAPH = """neuri-graph 1 torch
input x: float32[2, 3, 8, 8] grad
weight w: float32[4, 3, 3, 3]
a = torch.nn.functional.conv2d(x, w)
b = torch.tanh(a)
c = torch.nn.functional.max_pool2d(b, 2)
d = torch.softmax(c, 1)
e = torch.sum(d, 0)
return e
run backward()
"""
ROUNDS = 200
RUNS_A_ROUND = 50


def timed(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


def load(seen: SiteSet):
    backend, seconds = timed(library("torch").load)
    return backend, Collector(seen), seconds


def private_megabytes() -> float:
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_Dirty")) / 1024


def arm(state) -> str:
    _, collector, import_seconds = state
    numbering, load_seconds = timed(Numbering.of, library("torch").native_files())
    before = private_megabytes()
    reason, arm_seconds = timed(numbering.arm, collector)
    assert reason is None, reason
    return (
        f"Importing torch {import_seconds:.2f} s, loading the map {load_seconds:.3f} s, "
        f"arming {arm_seconds:.2f} s and {private_megabytes() - before:.0f} MB"
    )


def fork_seconds(state) -> float:
    """In the server, with what it does before each fork."""
    start = time.process_time()
    for _ in range(20):
        state[1].prepare_fork()
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
    return (time.process_time() - start) / 20


def serve(state, channel, seen: SiteSet) -> None:
    backend, collector, _ = state
    graph = Graph.parse(GRAPH)

    def cases(count: int) -> None:
        for _ in range(count):
            assert backend.run(graph) == VALID
            collector.take()

    backend.run(graph)
    sites = seen.claim(collector.take())
    collector.rearm(sites)
    _, trapping = timed(backend.run, graph)
    again = len(collector.take_all())
    _, free = timed(backend.run, graph)
    take = min(timeit.repeat(collector.take, number=100_000, timer=time.process_time)) / 100_000
    channel.send((len(sites), (trapping - free) / max(again, 1), take, private_megabytes()))
    while True:
        channel.send(timed(cases, channel.receive())[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--map", action="store_true", help="map the library afresh, and time that")
    with tempfile.TemporaryDirectory() as scratch:
        if parser.parse_args().map:
            os.environ["NEURI_CACHE"] = scratch
        numbering, seconds = timed(Numbering.of, library("torch").native_files())
        print(f"{numbering.native_sites:,} sites, ready in {seconds:.2f} s (all times are CPU)")
        seen = SiteSet.create(Path(scratch, "sites"), numbering.native_sites)
        with Server(load, seen) as plain, Server(load, seen) as armed:
            print(armed.call(arm))
            forks = [server.call(fork_seconds) * 1e3 for server in (plain, armed)]
            print(f"Fork: {forks[0]:.1f} ms plain, {forks[1]:.1f} ms armed")

            workers = [server.spawn(serve, seen) for server in (plain, armed)]
            (*_, plain_memory), (sites, trap, take, memory) = (each.receive() for each in workers)
            print(f"One graph: {sites:,} sites; {trap * 1e6:.1f} us a trap")
            print(f"A take with nothing new: {take * 1e9:.0f} ns")
            print(f"A worker's own memory: {plain_memory:.0f} MB plain, {memory:.0f} MB armed")

            ratios = []
            for _ in range(ROUNDS):
                times = []
                for worker in workers:
                    worker.send(RUNS_A_ROUND)
                    times.append(worker.receive())
                ratios.append(times[1] / times[0] - 1)
            low, added, high = statistics.quantiles(ratios)
            print(f"Added to code already seen: {added:+.1%} (quartiles {low:+.1%}, {high:+.1%})")


if __name__ == "__main__":
    # Under its own name, so that the servers can import the functions that they are sent.
    importlib.import_module(Path(__file__).stem).main()
