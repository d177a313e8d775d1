"""What one library's graphs must have in an aimed campaign."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from neuri.fuzz.aim.change import Change
from neuri.graph import Graph
from neuri.graph.program import Program
from neuri.graph.uses import inputs_of, tensor_types
from neuri.libraries.common.library import Library


@dataclass(frozen=True)
class Focus:
    """An empty field asks for nothing."""

    apis: frozenset[str] = frozenset()
    dtypes: frozenset[str] = frozenset()
    # What the search may put around the `apis`. Rare operators would bring their own faults.
    neighbours: frozenset[str] = frozenset()
    change: Change | None = None

    @classmethod
    def on(cls, library: Library, apis: frozenset[str], dtypes: frozenset[str]) -> Self:
        everyday = filter(library.is_everyday, library.apis() if apis else ())
        return cls(apis, dtypes, apis.union(everyday))

    @property
    def is_aimed(self) -> bool:
        return self.is_narrow or self.change is not None

    @property
    def is_narrow(self) -> bool:
        """Whether it turns any graph down."""
        return bool(self.apis or self.dtypes)

    def accepts(self, graph: Graph) -> bool:
        """Given both, a wanted operator must itself take or give a wanted dtype."""
        if self.apis and graph.has_code:
            if self._names.isdisjoint(re.findall(r"\.(\w+)\(", graph.program().code)):
                return False
        elif self.apis and self.apis.isdisjoint(graph.apis):
            return False
        return not self.dtypes or not self.dtypes.isdisjoint(self._dtypes_of(graph.program()))

    def suits_search(self, graph: Graph) -> bool:
        """Unlike a seed, a new graph may have no other operators than the `neighbours`."""
        is_ordinary = not self.neighbours or self.neighbours.issuperset(graph.apis)
        return is_ordinary and self.accepts(graph)

    def strangers(self, graph: Graph) -> int:
        """How many of its nodes call operators that were not asked for."""
        return sum(api not in self.apis for api in graph.apis) if self.apis else 0

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(api.rpartition(".")[2] for api in self.apis)

    def _dtypes_of(self, program: Program) -> set[str]:
        types = tensor_types(program)
        if self.apis and program.nodes:
            nodes = [node for node in program.nodes if node.api in self.apis]
            operands = [types[index] for node in nodes for index in inputs_of(node)]
            types = [*operands, *(each for node in nodes for each in node.outputs)]
        return {each.dtype for each in types if each}
