"""The checks that every library's allow-list makes. They keep a graph file from being code."""

import difflib
from collections.abc import Callable, Collection
from functools import lru_cache
from itertools import chain

from neuri.code import grammar
from neuri.code.words import Vocabulary
from neuri.graph.program import Call, Node, Program, Source
from neuri.libraries.common import recipes, steps


def program_refusal(
    program: Program,
    library: str,
    source_refusal: Callable[[Source], str | None],
    node_refusal: Callable[[Node], str | None],
    mode_refusal: Callable[[Call], str | None],
    vocabulary: Callable[[], Vocabulary] | None = None,
) -> str | None:
    """The first reason why the program may not run, given the library's check of each part."""
    if program.library != library:
        return f"the graph is for {program.library}, not {library}"
    if program.code:
        if vocabulary is None:
            return f"a graph for {library} cannot hold code"
        roles = [each.role for each in program.sources]
        if "const" in roles:
            return "a graph with code has inputs and weights, and no const"
        if problem := _code_refusal(program.code, vocabulary, roles.count("weight")):
            return problem
    problems = chain(
        (source_refusal(source) or recipes.problem(source) for source in program.sources),
        map(node_refusal, program.nodes),
        map(mode_refusal, program.modes),
    )
    return next(filter(None, problems), None) or steps.problem(program, source_refusal)


@lru_cache(maxsize=256)
def _code_refusal(code: str, vocabulary: Callable[[], Vocabulary], weights: int) -> str | None:
    return grammar.refusal(code, vocabulary(), weights)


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
