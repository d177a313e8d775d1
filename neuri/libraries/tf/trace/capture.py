"""Turns the ops that some code runs into traces."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

from neuri.libraries.common.arrays import Inexpressible, widened
from neuri.libraries.common.capture import trace_call
from neuri.libraries.common.tracing import Trace
from neuri.libraries.tf.adapter import allowed, calls
from neuri.libraries.tf.importer.events import Event, Inliner, listening
from neuri.libraries.tf.importer.operands import node_of


def tracing(keep: Callable[[Trace], None]) -> AbstractContextManager[None]:
    """Gives `keep` each call that a graph can express, those inside `tf.function`s too."""
    inliner = Inliner()
    inlining = False

    def hear(event: Event) -> None:
        nonlocal inlining
        if inlining:
            return
        inlining = True
        try:
            with suppress(Inexpressible):  # A loop that is too long to unroll.
                for trace in filter(None, map(_trace_of, inliner.events(event))):
                    keep(trace)
        finally:
            inlining = False

    return listening(hear)


def _trace_of(event: Event) -> Trace | None:
    if allowed.PREFIX + event.op not in allowed.apis():
        return None
    node = partial(node_of, event.op, event.inputs, event.attributes)
    return trace_call(node, calls.tensor_type, wide_array)


def wide_array(tensor: Any) -> Any:
    return widened(calls.array_of(tensor))
