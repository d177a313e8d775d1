"""`neuri generate`: makes graphs from the rules, without running them."""

from pathlib import Path
from typing import Annotated

import typer

from neuri.cli.output import JsonFlag, RulesOption, make_folder, out, print_json


def generate(
    library: Annotated[str, typer.Argument(help="Such as torch. It need not be installed.")],
    output: Annotated[Path, typer.Option("--out", "-o", help="The folder for the graphs.")],
    count: Annotated[int, typer.Option(min=1, help="How many graphs.")] = 100,
    nodes: Annotated[int, typer.Option(min=1, max=1000, help="Operators in each.")] = 5,
    seed: Annotated[int, typer.Option(help="Equal seeds give equal graphs.")] = 0,
    rules: RulesOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Generate graphs by NeuRI's method."""
    from neuri._core import Generator
    from neuri.graph import SUFFIX
    from neuri.rules import load_rules
    from neuri.targets.registry import known_library

    generator = Generator(load_rules(known_library(library).name, rules or ()), seed % 2**64)
    make_folder(output)
    for number in range(count):
        graph = generator.generate(nodes)
        path = output / f"{number:0{len(str(count - 1))}}-{graph.digest:016x}{SUFFIX}"
        path.write_text(graph.text(), encoding="utf-8")
    if as_json:
        print_json({"graphs": count, "folder": str(output)})
    else:
        out.print(f"Wrote {count:,} graphs to {output}.")
