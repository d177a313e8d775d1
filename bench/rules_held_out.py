"""How many valid OpInfo calls the rules wrongly refuse, when inference never saw those calls.

Run as `python bench/rules_held_out.py DIR`. A fifth of all distinct calls is kept out of every
suite, in all its dtypes, and rules are inferred into DIR from the rest. Records take no part in
the verdicts. `--share` takes a random part of the operators, to save time.
"""

import argparse
import zlib
from collections import Counter
from functools import partial
from pathlib import Path

from neuri.graph import Graph
from neuri.infer import worker
from neuri.infer.executor import GaveUp, QueryExecutor
from neuri.infer.forms import abstract
from neuri.infer.pipeline import infer
from neuri.infer.records import make_samples
from neuri.libraries.registry import library
from neuri.libraries.torch.trace import TorchCatalogue
from neuri.process import Death
from neuri.rules import load_stamped


def chance(text):
    return zlib.crc32(text.encode()) / 2**32


def is_held_out(trace):
    form, query = abstract(trace.node, trace.types)
    return chance(repr((form.key, query.point))) < 0.2


class Withholding(TorchCatalogue):
    """Shows inference either the held-out calls or the others."""

    def __init__(self, held_out):
        self.held_out = held_out

    def inspector(self):
        inspector = super().inspector()
        suites = {
            name: (api, partial(self.shown, traces))
            for name, (api, traces) in inspector.suites().items()
        }
        inspector.suites = lambda: suites
        return inspector

    def shown(self, traces):
        return (trace for trace in traces() if trace and is_held_out(trace) == self.held_out)


def verdicts(executor, rules, suite):
    executor.start_task()
    traces = executor.trace_suite(suite)
    try:
        samples = [] if isinstance(traces, Death) else make_samples(executor, traces)
    except GaveUp:
        samples = []
    for sample in samples:
        if sample.outputs is None:
            continue
        program = worker.program("torch", sample.form, sample.query, len(sample.outputs))
        [prediction] = rules.predict(Graph(program))
        pairs = zip(prediction.outputs, sample.outputs, strict=False)
        wrong = prediction.verdict == "accepted" and any(a and a != b for a, b in pairs)
        yield "accepted with a wrong type" if wrong else prediction.verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    torch, catalogue = library("torch"), Withholding(held_out=False)
    executor = QueryExecutor(torch, Withholding(held_out=True))
    suites = {
        suite: api
        for suite, api in executor.suites().items()
        if suite.startswith("opinfo") and chance(catalogue.operator(api)) < options.share
    }
    apis = sorted({catalogue.operator(api) for api in suites.values()})
    infer(torch, catalogue, options.folder, apis=apis, jobs=options.jobs)
    files = [options.folder / f"{name}.rules.xz" for name in ("families", "inferred")]
    rules = load_stamped("torch", files)[0]
    counts, refused = Counter(), Counter()
    for suite in suites:
        own = Counter(verdicts(executor, rules, suite))
        counts += own
        refused[suite.removeprefix("opinfo ")] = own["refused"]
    executor.close()
    print(f"{counts.total():,} held-out valid calls of {len(apis)} operators")
    for verdict, count in counts.most_common():
        print(f"  {verdict}: {count:,} ({count / counts.total():.2%})")
    covered = counts.total() - counts["unknown"]
    print(f"refused, of those whose form has a rule: {counts['refused'] / covered:.2%}")
    print("most refused:", refused.most_common(15))


if __name__ == "__main__":
    import rules_held_out  # Workers find classes by module name, which must not be __main__.

    rules_held_out.main()
