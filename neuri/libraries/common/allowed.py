"""The checks that every library's allow-list makes. They keep a graph file from being code."""

import difflib
from collections.abc import Callable, Collection
from itertools import chain

from neuri.graph.program import Call, Node, Program, Source
from neuri.libraries.common import recipes


def program_refusal(
    program: Program,
    library: str,
    source_refusal: Callable[[Source], str | None],
    node_refusal: Callable[[Node], str | None],
    mode_refusal: Callable[[Call], str | None],
) -> str | None:
    """The first reason why the program may not run, given the library's check of each part."""
    if program.library != library:
        return f"the graph is for {program.library}, not {library}"
    problems = chain(
        (source_refusal(source) or recipes.problem(source) for source in program.sources),
        map(node_refusal, program.nodes),
        map(mode_refusal, program.modes),
    )
    return next(filter(None, problems), None) or recipes.plan_problem(program)


def api_refusal(
    node: Node, apis: Collection[str], is_layer: bool, noun: str = "tensor operator", hint: str = ""
) -> str | None:
    """Refuses an API that is not listed, and a layer called as a function or the reverse.

    `hint` follows the name of an unlisted API, unless that looks like a misspelling.
    """
    if node.api not in apis:
        if nearest := difflib.get_close_matches(node.api, apis, n=1, cutoff=0.9):
            hint = f"; did you mean {nearest[0]}?"
        return f"{node.api} is not an allowed {noun}{hint}"
    if is_layer and node.layer is None:
        return f"{node.api} is a layer: write {node.api}(ARGUMENTS)(INPUTS)"
    return f"{node.api} is not a layer" if node.layer and not is_layer else None
