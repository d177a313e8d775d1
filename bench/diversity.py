"""How fast proposals alone close a library's gaps, and how small synthesis makes graph files.

    python bench/diversity.py keras [--run] [GRAPH...]

Without --run, every proposal counts as valid, which shows what the rules can reach. With it, only
those count that run eagerly.
"""

import sys
import time
from collections import Counter
from pathlib import Path

from neuri._core import Diversity, GapFiller, Space, synthesise
from neuri.graph import read_graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.rules import load_rules

CHECKPOINTS = (250, 500, 1000, 2000, 4000)
PATIENCE = 2000


def main(name: str, *arguments: str) -> None:
    library, rules = known_library(name), load_rules(name)
    files = [Path(each) for each in arguments if each != "--run"]
    for path in files:
        model, start = read_graph(path), time.process_time()
        seed, kept = synthesise(model, rules, 0)
        seconds = time.process_time() - start
        print(f"{path.stem}: {len(model)} to {len(seed)} layers in {seconds:.1f} s, {kept}")
    if files:
        return
    backend = library.load() if "--run" in arguments else None
    diversity = Diversity(Space(rules, library.layer_space()))
    filler = GapFiller(rules, library.idioms, diversity, 0)
    outcomes: Counter[str] = Counter()
    while outcomes.total() < CHECKPOINTS[-1]:
        graph = next(filter(None, (filler.fill(8) for _ in range(PATIENCE))), None)
        if graph is not None:
            diversity.attempt(graph)
            outcome = backend.run(graph).outcome if backend else Outcome.VALID
            outcomes[outcome.value] += 1
            if outcome is Outcome.VALID:
                diversity.add(graph)
        if graph is None or outcomes.total() in CHECKPOINTS:
            shares = (f"{part}/{whole} = {part / whole:.1%}" for part, whole in diversity.counts())
            print(f"{outcomes.total()} models:", *shares, dict(outcomes), sep="  ", flush=True)
        if graph is None:
            break


if __name__ == "__main__":
    main(*sys.argv[1:])
