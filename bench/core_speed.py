"""Speed and validity of the C++ core's mutants and generated graphs, in CPU time.

python bench/core_speed.py
"""

import time
from collections import Counter
from random import Random

import core_jobs

from neuri._core import MUTATORS, Diversity, Generator, Mutator, Rules, Space
from neuri.fuzz.seeds import bundled, read_seeds
from neuri.graph import Graph
from neuri.libraries.registry import library
from neuri.process import Death, Pool, Server
from neuri.rules import load_rules

TORCH = library("torch")
RULED = [number for number, name in enumerate(MUTATORS) if not name.startswith("probe_")]
MUTANTS_PER_PARENT = 6  # As in a campaign.


def judged(pool: Pool, graphs: list[Graph]) -> list[tuple[Graph, str]]:
    results = pool.map(core_jobs.outcome, graphs, 10)
    return [(graph, "died" if isinstance(end, Death) else end) for graph, end in results]


def checked_mutants(rules: Rules, parents: list[Graph], calls: int) -> tuple[list[Graph], float]:
    """Every mutator that keeps to the rules, equally often. Declined calls cost time too."""
    mutator, random = Mutator(rules, TORCH.idioms, Diversity(Space(rules)), 1), Random(1)
    plan = [
        (parent, random.choice(RULED), random.choice(parents))
        for parent in random.choices(parents, k=calls // MUTANTS_PER_PARENT)
        for _ in range(MUTANTS_PER_PARENT)
    ]
    kept, count, start = [], 0, time.process_time()
    for arguments in plan:
        mutant = mutator.mutate(*arguments)
        if mutant and mutant[1]:
            count += 1
            if count % 16 == 0:
                kept.append(mutant[0])
    return kept, count / (time.process_time() - start)


def main() -> None:
    rules = load_rules("torch")
    generator = Generator(rules, 1)
    generator.generate(5)
    start = time.process_time()
    for _ in range(20_000):
        generator.generate(5)
    print(f"generation: {20_000 / (time.process_time() - start):,.0f} five-node graphs a second")

    seeds = [seed.graph for seed in read_seeds([bundled() / "torch"], print)]
    with Server(TORCH.load) as server, Pool(server, 1) as pool:
        generated = judged(pool, [generator.generate(10) for _ in range(500)])
        groups = {
            "generated 10-node parents": [graph for graph, end in generated if end == "valid"],
            f"the seeds ({sum(map(len, seeds)) / len(seeds):.1f} nodes)": seeds,
        }
        for name, parents in groups.items():
            sample, rate = checked_mutants(rules, parents, 120_000)
            ends = Counter(end for _, end in judged(pool, sample))
            valid = ends["valid"] / len(sample)
            print(f"{name}: {rate:,.0f} checked mutants a second, {valid:.1%} valid", dict(ends))


if __name__ == "__main__":
    main()
