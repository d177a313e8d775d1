"""Turns the ops that some code runs into traces."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from typing import Any

from neuri.graph.program import Ref
from neuri.libraries.common.arrays import Inexpressible, widened
from neuri.libraries.common.tracing import Trace
from neuri.libraries.tf.adapter import allowed, calls
from neuri.libraries.tf.importer.events import Event, Inliner, listening
from neuri.libraries.tf.importer.operands import node_of


def tracing(keep: Callable[[Trace], None]) -> AbstractContextManager[None]:
    """Hands over each call of an allowed op that a graph can express, in functions too."""
    inliner = Inliner()
    inlining = False

    def hear(event: Event) -> None:
        nonlocal inlining
        if inlining:
            return
        inlining = True
        try:
            for each in _inlined(inliner, event):
                if trace := trace_of(each):
                    keep(trace)
        finally:
            inlining = False

    return listening(hear)


def _inlined(inliner: Inliner, event: Event) -> Iterator[Event]:
    with suppress(Inexpressible):
        yield from inliner.events(event)


def trace_of(event: Event) -> Trace | None:
    if allowed.PREFIX + event.op not in allowed.apis():
        return None
    tensors: list[Any] = []

    def refer(tensor: Any) -> Ref:
        tensors.append(tensor)
        return Ref(len(tensors) - 1)

    try:
        node = node_of(event.op, event.inputs, event.attributes, refer)
    except Inexpressible:
        return None
    types = tuple(filter(None, map(calls.tensor_type, tensors)))
    if len(types) < len(tensors):
        return None
    return Trace(node, types, tuple(widened(calls.array_of(each)) for each in tensors))
