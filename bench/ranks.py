"""Do the findings that a second reader would fix rank above the exotic ones?

    python -m bench.ranks

It ranks the graphs of the published findings in `audit.tsv`, and counts the pairs of an A and a B
in which the A has more points. A tie counts as half.
"""

import tomllib
from itertools import product
from pathlib import Path

from neuri.graph import read_graph
from neuri.libraries import registry
from neuri.rules import load_rules
from neuri.triage.rank import Rank, Ranked, rank
from neuri.triage.reduction import is_accepted

_REGRESSIONS = Path(__file__).parents[1] / "tests" / "regressions"


def main() -> None:
    lines = Path(__file__).with_name("audit.tsv").read_text().splitlines()
    labels = dict(line.split("\t") for line in lines if not line.startswith("#"))
    published = tomllib.loads((_REGRESSIONS / "graphs.toml").read_text())
    rules = {name: load_rules(name) for name in ("torch", "tf")}
    ranks: dict[str, Rank] = {}
    for id in labels.keys() & published.keys():
        about, graph = published[id], read_graph(_REGRESSIONS / "graphs" / f"{id}.graph")
        library, variant = registry.known_library(graph.library), about.get("variant", "")
        [target] = (each for each in library.own_targets() if each.name == about["target"])
        valid = bool(variant) or is_accepted(graph, rules[graph.library])
        facts = Ranked(about["kind"], valid, variant, False, graph.program(), library, target)
        ranks[id] = rank(facts)
    for id, each in sorted(ranks.items(), key=lambda item: (-item[1].points, item[0])):
        print(f"{labels[id]} {id:12} {each.points:4} {each.why}")
    a, b = ([each.points for id, each in ranks.items() if labels[id] == label] for label in "AB")
    won = sum((first > second) + (first == second) / 2 for first, second in product(a, b))
    print(f"{len(a)} A and {len(b)} B: the A ranks higher in {won / len(a) / len(b):.1%} of pairs")


if __name__ == "__main__":
    main()
