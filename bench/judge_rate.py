"""Graphs judged per CPU second, from an empty compile cache, with start-up and children included.

    python bench/judge_rate.py torch.inductor [--count 320] [--nodes 5] [--pack-nodes N]

The graphs are generated from the shipped rules, or taken from the folder `--graphs`, and are valid
in eager mode. They are packed as in a campaign, and `--pack-nodes 0` compiles each alone.
"""

import argparse
import tempfile
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from neuri._core import Generator
from neuri.fuzz.packs import Packs
from neuri.fuzz.sources.base import Candidate
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import library_of
from neuri.oracle import Judge
from neuri.process import Death, Pool, Server
from neuri.rules import load_rules


def typed(backend, channel, graph):
    valid = backend.run(graph).outcome is Outcome.VALID
    return graph.with_types(backend.observed_types()) if valid else None


def valid_graphs(library, count, nodes, folder=None):
    if folder:
        files = sorted(folder.glob("*.graph"))[: 2 * count]
        candidates = [Graph.parse(each.read_bytes()) for each in files]
    else:
        generator = Generator(load_rules(library.name), 1)
        candidates = [generator.generate(nodes) for _ in range(2 * count)]
    with Server(library.load) as server, Pool(server, 1) as pool:
        results = [result for _, result in pool.map(typed, candidates, 5)]
    return [each for each in results if each is not None and not isinstance(each, Death)][:count]


def warm_up(judge, target):
    judge.warm_up(target)


def judge_batch(judge, channel, item):
    target, graphs = item
    batch = [Candidate(each, "seed", True) for each in graphs]
    packs = Packs(batch, lambda _: nullcontext(), lambda _: None)
    verdicts = judge.judge(target, graphs, packs=packs)
    return [*map(label, verdicts), *["(a fault of a pack)"] * len(packs.faults)], verdicts


def set_pack_nodes(judge, name, nodes):
    targets = judge._library.targets
    targets[name] = replace(targets[name], tuning=replace(targets[name].tuning, pack_nodes=nodes))


def label(verdict):
    if verdict.dismissed:
        return f"dismissed: {verdict.dismissed}"
    return "fell back" if verdict.fell_back else f"{verdict.outcome} {verdict.kind or ''}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("--count", type=int, default=320)
    parser.add_argument("--nodes", type=int, default=5)
    parser.add_argument("--graphs", type=Path)
    parser.add_argument("--pack-nodes", type=int)
    parser.add_argument("--cache", type=Path, help="a compile cache, in place of an empty one")
    options = parser.parse_args()
    library = library_of(options.target)
    target = library.targets[options.target]
    graphs = valid_graphs(library, options.count, options.nodes, options.graphs)
    size = target.tuning.batch_size
    batches = [(target.name, graphs[i : i + size]) for i in range(0, len(graphs), size)]

    labels, judged, tested = Counter(), 0, 0
    with (
        tempfile.TemporaryDirectory() as cache,
        Server(Judge, library, options.cache or Path(cache)) as server,
        Pool(server, 1) as pool,
    ):
        server.call(warm_up, target.name)
        if options.pack_nodes is not None:
            server.call(set_pack_nodes, target.name, options.pack_nodes)
        start_up = server.total_cpu_seconds()
        for _, result in pool.map(judge_batch, batches, target.time_limit):
            names, verdicts = ([], []) if isinstance(result, Death) else result
            labels.update(names)
            judged += len(verdicts)
            tested += sum(each.tested for each in verdicts)
        seconds = server.total_cpu_seconds()
    print(f"{judged} of {len(graphs)} graphs in {seconds:.1f} CPU s, {start_up:.1f} of start-up")
    print(f"{judged / seconds:.2f} a second; after start-up, {judged / (seconds - start_up):.2f}")
    nodes = sum(map(len, graphs)) / len(graphs)
    print(f"{tested} were compiled and compared; {nodes:.1f} nodes on average")
    for name, count in labels.most_common():
        print(f"{count:6} {name}")


if __name__ == "__main__":
    import judge_rate  # Workers find a function by its module, which cannot be __main__.

    judge_rate.main()
