"""Dismisses a wrong value if it comes from an operator that a rule marks `random` or the like."""

from neuri._core import Rules
from neuri.graph import Graph
from neuri.graph.uses import inputs_of, producers
from neuri.oracle.verdict import Kind, Verdict, excused
from neuri.stages.observation import Role

_REASONS = {
    "random": "randomness",
    "uninitialised": "uninitialised memory",
    "unordered": "ties or unspecified order",
    "sign": "unspecified sign",
}


def apply_traits(verdict: Verdict, graph: Graph, rules: Rules, audited: frozenset[str]) -> Verdict:
    """`audited` are the traits that the audit has already followed, element by element."""
    if verdict.fault and verdict.kind is Kind.VALUE:
        for api in _upstream(verdict, graph, rules):
            for trait in rules.traits(api):
                if trait in _REASONS and trait not in audited:
                    return excused(verdict, _REASONS[trait])
    return verdict


def _upstream(verdict: Verdict, graph: Graph, rules: Rules) -> list[str]:
    """The operators that the wrong tensor may depend on."""
    if verdict.blame and verdict.blame.api:  # The voters gave that step the same inputs.
        return [verdict.blame.api]
    program, place = graph.program(), verdict.place
    writes = any(trait.startswith("writes") for api in graph.apis for trait in rules.traits(api))
    if writes or program.modes or place is None or place.role is not Role.OUTPUT:
        return list(graph.apis)
    makers, nodes = producers(program), set()
    waiting = list(program.returns[place.number : place.number + 1] or program.returns)
    while waiting:
        if (node := makers[waiting.pop()]) is not None and node not in nodes:
            nodes.add(node)
            waiting += inputs_of(program.nodes[node])
    return [program.nodes[node].api for node in sorted(nodes)]
