"""Graphs like those of a campaign's corpus: seeds, single calls, generated graphs and mutants."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

from neuri._core import MUTATORS, Diversity, Generator, Mutator, Rules, Space
from neuri.graph import Graph
from neuri.libraries.common.library import Library

_CORPUS = Path(__file__).parents[2] / "corpus"
_MOST_ELEMENTS = 20_000  # The witnesses write each source out as a literal.


def graphs(library: Library, rules: Rules, seed: int) -> Iterator[Graph]:
    """Without end, and without repeats. Some of them are invalid."""
    random = Random(seed)
    files = sorted((_CORPUS / library.name).rglob("*.graph"))
    generator = Generator(rules, seed, library.idioms)
    mutator = Mutator(rules, library.idioms, Diversity(Space(rules, library.layer_space())), seed)

    def parent() -> Graph:
        draw = random.random()
        if draw < 0.15:
            return Graph.parse(random.choice(files).read_text())
        if draw < 0.5:
            return generator.generate(random.randint(2, 5))
        rule, backward = random.randrange(len(rules)), random.random() < 0.3
        return rules.instance(rule, random.getrandbits(32), backward=backward) or parent()

    seen = set()
    while True:
        graph = parent()
        for _ in range(random.choice((0, 1, 2, 4))):
            if mutant := mutator.mutate(graph, random.randrange(len(MUTATORS)), parent()):
                graph = mutant[0]
        usable = graph.elements <= _MOST_ELEMENTS and not library.refusal(graph)
        if usable and library.can_compare(graph) and graph.digest not in seen:
            seen.add(graph.digest)
            yield graph
