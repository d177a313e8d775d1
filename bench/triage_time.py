"""CPU seconds to take a real Inductor fault of torch 2.13.0 from a padded graph to a finding.

    python bench/triage_time.py [FOLDER]

The findings are left in FOLDER. Start-up, which a campaign pays once, is shown apart.
"""

import sys
import tempfile
from pathlib import Path

from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import library
from neuri.oracle import Kind, Verdict
from neuri.rules import load_rules
from neuri.triage import Finding, Investigator, Suspect

FILLER = ["torch.asinh(_)", "torch.mul(_, 1.5)", "torch.flip(_, [0])", "torch.cumsum(_, 1)"]
GRAPHS = [
    (
        "input t0: float32[2, 3, 5, 7] grad",
        [*FILLER * 4, "torch.nn.functional.avg_pool2d(_, 2, ceil_mode=True)", *FILLER * 3],
        "run backward()",
    ),
    (
        "input t0: float32[6, 9]",
        [*FILLER * 2, "torch.t(_)", "torch.asinh(_)", "torch.argmax(_)"],
        "",
    ),
]


def chain(source, calls, plan):
    lines = [f"t{i + 1} = {call.replace('(_', f'(t{i}')}" for i, call in enumerate(calls)]
    return Graph.parse("\n".join(["neuri-graph 1 torch", source, *lines, plan]))


def main():
    verdict = Verdict(Outcome.FAULT, Kind.VALUE, variant="default")
    folder = Path(sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp())
    with Investigator(library("torch"), folder, compile_cache(), load_rules("torch")) as triage:
        triage.executor.warm_up("torch.inductor")
        print(f"start-up: {triage.cpu_seconds():.1f} s")
        for graph in (chain(*each) for each in GRAPHS):
            start = triage.cpu_seconds()
            result = triage.investigate(Suspect(graph, "torch.inductor", verdict))
            ending = f"{result.nodes}: {result.title}" if isinstance(result, Finding) else result
            print(f"{triage.cpu_seconds() - start:.1f} s, {len(graph)} nodes to {ending}")


if __name__ == "__main__":
    main()
