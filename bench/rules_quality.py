"""How many APIs have a usable rule, and how generated graphs fare when run eagerly.

Run as `python bench/rules_quality.py [--library L] [--from DIR]`. Inference never uses the
generator, so every seed gives fresh samples.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

from neuri._core import Generator
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import library
from neuri.process import Death, Pool, Server
from neuri.rules import load_stamped, shipped
from neuri.rules.survey import coverage

NODES = 5


def judge(backend, channel, graph):
    """The outcome, the API to blame, and the predictions with those that were wrong."""
    result = backend.run(graph)
    if result.outcome is not Outcome.VALID:
        api = "backward" if result.node is None else graph.apis[result.node]
        return result.outcome.value, f"{api}: {result.message.splitlines()[0][:80]}", 0, []
    predicted, wrong = 0, []
    for node, seen in zip(graph.program().nodes, backend.observed_types(), strict=True):
        seen = [*seen, *[None] * len(node.outputs)]
        for said, got in zip(node.outputs, seen, strict=False):
            if said is not None:
                predicted += 1
                wrong += [node.api] * (said != got)
    return result.outcome.value, "", predicted, wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", default="torch")
    parser.add_argument("--from", dest="folder", type=Path, help="Not the shipped rules.")
    parser.add_argument("--graphs", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--causes", type=int, default=10, help="How many causes to list.")
    options = parser.parse_args()
    tested = library(options.library)

    start = time.process_time()
    rules = load_stamped(tested.name, [options.folder or shipped(tested.name)])[0]
    print(f"loading {len(rules):,} entries: {time.process_time() - start:.2f} CPU s")
    found, operator = coverage(rules), tested.catalogue().operator
    operators = len(set(map(operator, found.usable)))
    print(f"usable rules: {len(found.usable)} of {len(found.apis)} APIs, {operators} operators")

    generator = Generator(rules, options.seed)
    graphs = (generator.generate(NODES) for _ in range(options.graphs))
    outcomes, causes, mistaken, predictions = Counter(), Counter(), Counter(), 0
    with Server(tested.load) as server, Pool(server, 1) as pool:
        for graph, answer in pool.map(judge, graphs, seconds=2):
            if isinstance(answer, Death):
                answer = str(answer), f"{answer}: {' '.join(graph.apis)}", 0, []
            outcome, cause, predicted, wrong = answer
            outcomes[outcome] += 1
            causes.update([cause] * bool(cause))
            mistaken.update(wrong)
            predictions += predicted
    print(f"{NODES}-node graphs that run: {outcomes['valid'] / options.graphs:.2%}", dict(outcomes))
    print(f"types predicted right: {1 - mistaken.total() / predictions:.3%} of {predictions:,}")
    for cause, count in causes.most_common(options.causes):
        print(f"  {count} x {cause}")
    print("  wrong types:", mistaken.most_common(options.causes))


if __name__ == "__main__":
    import rules_quality  # Workers find functions by module name, which must not be __main__.

    rules_quality.main()
