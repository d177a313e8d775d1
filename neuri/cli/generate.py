"""`neuri generate`: makes graphs from the rules, without running them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from neuri.cli.output import JsonFlag, RulesOption, make_folder, out, print_json, warn
from neuri.cli.watching import WatchOption
from neuri.errors import UserError
from neuri.files import Output

_GRAPH = Output("this graph")


class Method(StrEnum):
    NEURI = "neuri"
    MUFFIN = "muffin"


def generate(
    library: Annotated[str, typer.Argument(help="Such as torch. It need not be installed.")],
    output: Annotated[Path, typer.Option("--out", "-o", help="The folder for the graphs.")],
    count: Annotated[int, typer.Option(min=1, help="How many graphs.")] = 100,
    nodes: Annotated[int, typer.Option(min=1, max=1000, help="Operators in each.")] = 5,
    seed: Annotated[int, typer.Option(help="Equal seeds give equal graphs.")] = 0,
    strategy: Annotated[
        Method,
        typer.Option(help="muffin makes models that train, with adapters on top of --nodes."),
    ] = Method.NEURI,
    rules: RulesOption = None,
    _watch: WatchOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Generate graphs by NeuRI's or Muffin's method."""
    from neuri._core import Diversity, Generator, Muffin, Space
    from neuri.graph import SUFFIX
    from neuri.libraries.registry import known_library
    from neuri.rules import load_rules

    known = known_library(library)
    loaded = load_rules(known.name, rules or ())
    generator: Generator | Muffin = Generator(loaded, seed % 2**64, known.idioms)
    if strategy is Method.MUFFIN:
        uses = Diversity(Space(loaded, known.layer_space()))
        generator = Muffin(loaded, known.idioms, uses, seed % 2**64)
    make_folder(output)
    written = 0
    for number in range(count):
        graph = generator.generate(nodes)
        if graph is None:
            raise UserError(f"the rules for {library} are too few to train {nodes} layers")
        path = output / f"{number:0{len(str(count - 1))}}-{graph.digest:016x}{SUFFIX}"
        if _GRAPH.try_write(path, graph.text()):
            written += 1
        else:
            warn(f"left {path} alone, as it differs from the graph of that name")
    if as_json:
        print_json({"graphs": written, "folder": str(output)})
    else:
        out.print(f"Wrote {written:,} graphs to {output}.")
