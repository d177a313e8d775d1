"""Learns which operators and dtypes a target declares unsupported, so as not to ask again."""

import math
import re
from functools import cache
from typing import NamedTuple

from neuri.fuzz.heuristics.shared import CELLS, cell_of, shared_array
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.graph.uses import inputs_of
from neuri.oracle import Verdict

# A refusal may be due to one argument, so a refused operator is still tried with this chance.
_SECOND_CHANCE = 0.002
# An operator that is refused with a well supported dtype seldom works with another.
_OPERATOR_WEIGHT = 4
_LACKING = 0.25  # A chance this low takes one clear refusal, or several unclear ones.
_USUAL_RANK = 4  # Kernels often stop here, so a higher rank counts as another dtype.
_WORD = re.compile(r"\w+")


class _Use(NamedTuple):
    """One node's cells: for its operator with its dtypes, its operator alone, its dtypes alone."""

    name: str
    exact: int
    operator: int
    dtypes: int


class Support:
    def __init__(self) -> None:
        self._passes, self._refusals = (each.data for each in shared_array(2, CELLS))

    def chance(self, graph: Graph) -> float:
        """The probability that the target supports the graph."""
        return math.prod(map(self._chance, set().union(*_uses(graph))))

    def avoids(self, graph: Graph) -> bool:
        """True about as often as the target would refuse the graph, by a draw from its digest."""
        draw = (graph.digest >> 32) / (1 << 32)
        # The operators' names rule out most graphs, and cost far less to read than their types.
        cells = {_use(api, "", "forward").operator for api in graph.apis}
        never = (max(self._rate(cell), _SECOND_CHANCE) for cell in cells if not self._passes[cell])
        return draw >= math.prod(never) or draw >= self.chance(graph)

    def lacks(self, api: str) -> bool:
        """Whether the target has refused the operator, and has never run it."""
        cell = _use(api, "", "forward").operator
        return not self._passes[cell] and self._rate(cell) <= _LACKING

    def note(self, graph: Graph, verdict: Verdict, is_default: bool) -> None:
        if verdict.outcome is Outcome.UNSUPPORTED:
            # A refusal in another variant counts half, since that may have limits of its own.
            self.note_refusal(graph, verdict.message, 1.0 if is_default else 0.5)
        elif verdict.outcome is Outcome.VALID and not verdict.fell_back:
            self.note_pass(graph)

    def note_pass(self, graph: Graph) -> None:
        for use in set().union(*_uses(graph)):
            # Only a combination's first pass counts for its operator and its dtypes.
            for cell in (use.exact,) if self._passes[use.exact] else use[1:]:
                self._passes[cell] += 1

    def note_refusal(self, graph: Graph, message: str, weight: float = 1.0) -> None:
        """Blames the operators that the message names, or else all those that have not passed."""
        words = set(map(_stem, _WORD.findall(message)))
        forward, backward = _uses(graph)
        named = {use for use in forward if use.name in words}
        culprits = self._unproven(named)
        if not culprits:
            # A backward pass or a lowering may call an operator that has passed in other ways.
            culprits = self._unproven(forward | backward) or named or backward or forward
            weight /= max(len(culprits), 1)
        for use in culprits:
            self._refusals[use.exact] += weight
            if not self._passes[use.exact]:
                # The operator is blamed as far as the dtypes are known to work, and vice versa.
                operator, dtypes = self._rate(use.operator), self._rate(use.dtypes)
                self._refusals[use.operator] += weight * dtypes * _OPERATOR_WEIGHT
                self._refusals[use.dtypes] += weight * (
                    operator if self._passes[use.operator] else 0.5
                )

    def _unproven(self, uses: set[_Use]) -> set[_Use]:
        return {use for use in uses if not self._passes[use.exact]}

    def _chance(self, use: _Use) -> float:
        passes, refusals = self._passes[use.exact], self._refusals[use.exact]
        if passes:
            return float(passes / (passes + refusals))
        prior = self._rate(use.operator) * self._rate(use.dtypes)
        return float(max(prior * max(1 - refusals, 0) ** 2, _SECOND_CHANCE))

    def _rate(self, cell: int) -> float:
        passes, refusals = self._passes[cell], self._refusals[cell]
        if not passes:  # What has never worked loses its credit fast.
            return float(0.5**refusals)
        return float((passes + 1) / (passes + refusals + 1))


def _stem(name: str) -> str:
    return re.sub(r"V\d$", "", name)


def _uses(graph: Graph) -> tuple[set[_Use], set[_Use]]:
    """The uses in the forward pass, and in the backward pass, which runs other kernels."""
    program = graph.program()
    types = [each.type for each in program.sources] + [t for n in program.nodes for t in n.outputs]
    forward, backward = set(), set()
    differentiates = any(step.name != "forward" for step in program.plan)
    for node in program.nodes:
        kinds = [*(types[tensor] for tensor in inputs_of(node)[:1]), *node.outputs[:1]]
        dtypes = " ".join(dict.fromkeys(kind.dtype for kind in kinds if kind))
        dtypes += " high" * any(kind and len(kind.shape) > _USUAL_RANK for kind in kinds)
        forward.add(_use(node.api, dtypes, "forward"))
        if differentiates:
            backward.add(_use(node.api, dtypes, "backward"))
    return forward, backward


@cache
def _use(api: str, dtypes: str, direction: str) -> _Use:
    cells = (cell_of(f"{key} {direction}") for key in (f"{api} {dtypes}", api, dtypes))
    return _Use(_stem(api.rpartition(".")[2]), *cells)
