"""Dismisses a wrong value if a rule marks one of the graph's operators as `random` or the like."""

from dataclasses import replace

from neuri._core import Rules
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.oracle.verdict import Kind, Verdict

_REASONS = {
    "random": "randomness",
    "uninitialised": "uninitialised memory",
    "unordered": "ties or unspecified order",
    "sign": "unspecified sign",
}


def apply_traits(verdict: Verdict, graph: Graph, rules: Rules, audited: frozenset[str]) -> Verdict:
    """`audited` are the traits that the audit has already followed, element by element."""
    if verdict.fault and verdict.kind is Kind.VALUE:
        for api in graph.apis:
            for trait in rules.traits(api):
                if trait in _REASONS and trait not in audited:
                    return replace(verdict, outcome=Outcome.VALID, dismissed=_REASONS[trait])
    return verdict
