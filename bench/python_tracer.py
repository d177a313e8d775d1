"""What the Python tracer adds to an Inductor compile, beside coverage.py's trace function.

    python bench/python_tracer.py [--rounds N]

Each design has a fork server of its own. They take turns at compiling a model that no cache has, so
that a busy machine slows all of them alike, and each round is compared with its plain compile.
"""

import argparse
import gc
import importlib
import resource
import statistics
import tempfile
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path

from neuri.coverage import Collector, SiteSet
from neuri.coverage.tracer import Tracer
from neuri.libraries.registry import library
from neuri.process import Server

PLAIN, PROBES, TRACE_FUNCTION = "plain", "neuri's probes", "coverage.py"


def load(design: str, seen: SiteSet):
    folders = library("torch").python_folders()
    collector = Collector(seen)
    around = nullcontext
    if design == PROBES:
        around = Tracer(folders, collector).recording
    elif design == TRACE_FUNCTION:
        import coverage

        include = [f"{folder}/*" for folder in folders]
        around = coverage.Coverage(None, branch=True, include=include, config_file=False).collect
    compile_once((around, collector), None, 0.5)
    gc.freeze()
    return around, collector


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compile_once(state, channel, scale: float) -> tuple[float, float, int]:
    """CPU seconds in this process and in the C++ compiler, and the arcs that were taken."""
    import torch

    def model(x, y):
        return (torch.softmax(x @ y * scale, 1).relu() + x).sum(0)

    around, collector = state
    torch._dynamo.reset()
    inputs = torch.randn(8, 8), torch.randn(8, 8)
    gc.collect()
    own, children = time.process_time(), children_seconds()
    with around():
        torch.compile(model)(*inputs)
    arcs = collector.take()
    collector.rearm(arcs)
    return time.process_time() - own, children_seconds() - children, len(arcs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        seen = SiteSet.create(Path(scratch, "sites"), 0)
        env = {"TORCHINDUCTOR_CACHE_DIR": scratch, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        servers = {}
        for design in (PLAIN, PROBES, TRACE_FUNCTION):
            servers[design] = stack.enter_context(Server(load, design, seen, env=env))
            servers[design].ready()
        samples = {design: [] for design in servers}
        for turn in range(rounds):
            for number, design in enumerate(reversed(servers) if turn % 2 else servers):
                scale = turn + 2 + number / 4
                samples[design].append(servers[design].call(compile_once, None, scale))

    # No design can change the C++ compiler's work, so all are given the same figure for it.
    compiler = statistics.median(row[1] for rows in samples.values() for row in rows)
    plain = statistics.median(row[0] for row in samples[PLAIN])
    print(f"A plain compile: {plain:.3f} s of Python and {compiler:.3f} s of C++ compiler")
    for design in (PROBES, TRACE_FUNCTION):
        pairs = zip(samples[design], samples[PLAIN], strict=True)
        low, added, high = statistics.quantiles([ours[0] / base[0] - 1 for ours, base in pairs])
        print(
            f"{design}: {added:+.1%} of the Python (quartiles {low:+.1%}, {high:+.1%}), "
            f"{added * plain / (plain + compiler):+.1%} of the compile"
        )
    print(f"Arcs taken by one compile: {samples[PROBES][-1][2]:,}")


if __name__ == "__main__":
    # Under its own name, so that the servers can import the functions that they are sent.
    importlib.import_module(Path(__file__).stem).main()
