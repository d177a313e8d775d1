"""What the libraries share in turning the calls that some code makes into traces."""

import doctest
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from neuri.graph.program import Node, Ref, TensorType
from neuri.libraries.common.arrays import Inexpressible
from neuri.libraries.common.tracing import Trace
from neuri.stages.observation import Array


def trace_call(
    node_of: Callable[[Callable[[Any], Ref]], Node],
    describe: Callable[[Any], TensorType | None],
    array_of: Callable[[Any], Array],
) -> Trace | None:
    """None if no graph can hold the call. `node_of` gets a function that numbers each tensor."""
    tensors: list[Any] = []

    def refer(tensor: Any) -> Ref:
        tensors.append(tensor)
        return Ref(len(tensors) - 1)

    try:
        node = node_of(refer)
    except Inexpressible:
        return None
    types = tuple(filter(None, map(describe, tensors)))
    return Trace(node, types, tuple(map(array_of, tensors))) if len(types) == len(tensors) else None


def examples_in(docstring: str | None) -> list[str]:
    """The statements after each `>>>`."""
    try:
        return [each.source for each in doctest.DocTestParser().get_examples(docstring or "")]
    except ValueError:  # The examples are indented inconsistently.
        return []


def run_examples(examples: Iterable[str], scope: dict[str, Any]) -> None:
    for example in examples:
        # Examples are for readers: many show an error, need a GPU or use an undefined name.
        with suppress(Exception):
            exec(example, scope)
