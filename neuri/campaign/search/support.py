"""Learns which operators and dtypes a target declares unsupported, so as not to ask again.

The counts are in shared memory: every worker has them, and none takes them along when it ends.
"""

import re
import zlib
from functools import cache
from typing import NamedTuple

from neuri.campaign.search.shared import shared_array
from neuri.graph import Graph
from neuri.oracles import Verdict
from neuri.outcome import Outcome
from neuri.uses import inputs_of

# Keys are hashed, and with this many cells few share one.
_CELLS = 1 << 20
# A refusal may have been of one argument only, so what was refused still gets this chance.
_SECOND_CHANCE = 0.002
_WORD = re.compile(r"\w+")


class _Use(NamedTuple):
    """The cells that count one node's operator with its dtypes, with any, and the dtypes alone."""

    name: str
    exact: int
    operator: int
    dtypes: int


class Support:
    def __init__(self) -> None:
        self._passes, self._refusals = (each.data for each in shared_array(2, _CELLS))

    def avoids(self, graph: Graph) -> bool:
        """True about as often as the target would refuse the graph. The digest is the die."""
        chance = 1.0
        for use in set().union(*_uses(graph)):
            chance *= self._chance(use)
        return (graph.digest >> 32) / (1 << 32) >= chance

    def note(self, graph: Graph, verdict: Verdict) -> None:
        if verdict.outcome is Outcome.UNSUPPORTED:
            self.note_refusal(graph, verdict.message)
        elif verdict.outcome is Outcome.VALID:
            self.note_pass(graph)

    def note_pass(self, graph: Graph) -> None:
        for use in set().union(*_uses(graph)):
            for cell in use[1:]:
                self._passes[cell] += 1

    def note_refusal(self, graph: Graph, message: str) -> None:
        """Blames the operators that the message names, or else all those that have not passed."""
        words = set(_WORD.findall(message))
        forward, backward = _uses(graph)
        named = {use for use in forward if use.name in words}
        culprits = self._unproven(named) or named
        culprits = culprits or self._unproven(forward | backward) or backward or forward
        names = 1 if named else len(culprits)
        for use in culprits:
            for cell in use[1:]:
                self._refusals[cell] += 1 / names

    def _unproven(self, uses: set[_Use]) -> set[_Use]:
        return {use for use in uses if not self._passes[use.exact]}

    def _chance(self, use: _Use) -> float:
        passes, refusals = self._passes[use.exact], self._refusals[use.exact]
        if passes:
            return float(passes / (passes + refusals))
        # An operator that was refused with two dtypes seldom works with a third.
        prior = self._rate(use.operator) ** 2 * self._rate(use.dtypes)
        return float(max(prior * (1 - refusals), _SECOND_CHANCE))

    def _rate(self, cell: int) -> float:
        return float((self._passes[cell] + 1) / (self._passes[cell] + self._refusals[cell] + 1))


def _uses(graph: Graph) -> tuple[set[_Use], set[_Use]]:
    """Those of the forward pass, and of the backward pass, which calls other operators."""
    program = graph.program()
    types = [each.type for each in program.sources] + [t for n in program.nodes for t in n.outputs]
    forward, backward = set(), set()
    differentiates = any(step.name != "forward" for step in program.plan)
    for node in program.nodes:
        kinds = [*(types[tensor] for tensor in inputs_of(node)[:1]), *node.outputs[:1]]
        dtypes = " ".join(dict.fromkeys(kind.dtype for kind in kinds if kind))
        forward.add(_use(node.api, dtypes, "forward"))
        if differentiates:
            backward.add(_use(node.api, dtypes, "backward"))
    return forward, backward


@cache
def _use(api: str, dtypes: str, direction: str) -> _Use:
    keys = (f"{api} {dtypes}", api, dtypes)
    cells = (zlib.crc32(f"{key} {direction}".encode()) % _CELLS for key in keys)
    return _Use(api.rpartition(".")[2], *cells)
