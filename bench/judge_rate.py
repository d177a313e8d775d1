"""Graphs judged per CPU second, from an empty compile cache, with start-up and children included.

    python bench/judge_rate.py torch.inductor [--count 320] [--nodes 5]

The graphs are generated from the shipped rules, and are valid in eager mode.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from neuri._core import Generator
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import library_of
from neuri.oracle import Judge
from neuri.process import Death, Pool, Server
from neuri.rules import load_rules


def typed(backend, channel, graph):
    valid = backend.run(graph).outcome is Outcome.VALID
    return graph.with_types(backend.observed_types()) if valid else None


def valid_graphs(library, count, nodes):
    generator = Generator(load_rules(library.name), 1)
    candidates = [generator.generate(nodes) for _ in range(2 * count)]
    with Server(library.load) as server, Pool(server, 1) as pool:
        results = [result for _, result in pool.map(typed, candidates, 5)]
    return [each for each in results if each is not None and not isinstance(each, Death)][:count]


def warm_up(judge, target):
    judge.warm_up(target)


def judge_batch(judge, channel, item):
    return judge.judge(*item)


def label(verdict):
    if verdict.dismissed:
        return f"dismissed: {verdict.dismissed}"
    return "fell back" if verdict.fell_back else f"{verdict.outcome} {verdict.kind or ''}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("--count", type=int, default=320)
    parser.add_argument("--nodes", type=int, default=5)
    options = parser.parse_args()
    library = library_of(options.target)
    target = library.targets[options.target]
    graphs = valid_graphs(library, options.count, options.nodes)
    size = target.tuning.batch_size
    batches = [(target.name, graphs[i : i + size]) for i in range(0, len(graphs), size)]

    labels = Counter()
    with (
        tempfile.TemporaryDirectory() as cache,
        Server(Judge, library, Path(cache)) as server,
        Pool(server, 1) as pool,
    ):
        server.call(warm_up, target.name)
        start_up = server.total_cpu_seconds()
        for _, verdicts in pool.map(judge_batch, batches, target.time_limit):
            labels.update([] if isinstance(verdicts, Death) else map(label, verdicts))
        seconds = server.total_cpu_seconds()
    judged = labels.total()
    print(f"{judged} of {len(graphs)} graphs in {seconds:.1f} CPU s, {start_up:.1f} of start-up")
    print(f"{judged / seconds:.2f} a second; after start-up, {judged / (seconds - start_up):.2f}")
    for name, count in labels.most_common():
        print(f"{count:6} {name}")


if __name__ == "__main__":
    import judge_rate  # Workers find a function by its module, which cannot be __main__.

    judge_rate.main()
