"""The ops that some code runs, one by one, with those inside its `tf.function`s."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import function_def_to_graph, op_callbacks

from neuri.libraries.common.arrays import Inexpressible

_MOST_TRIPS = 1000  # A loop is unrolled, and a longer one would make no useful graph.


class Event(NamedTuple):
    op: str
    inputs: Sequence[Any]
    attributes: dict[str, Any]
    outputs: Sequence[Any]


@contextmanager
def listening(keep: Callable[[Event], None]) -> Iterator[None]:
    """Gives `keep` each eager op once it has run. A call of a `tf.function` is one op."""

    def callback(
        op: Any, inputs: Any, attributes: Any, outputs: Any, op_name: Any = None, graph: Any = None
    ) -> None:
        if graph is None:
            flat = attributes or ()
            named = dict(zip(flat[::2], flat[1::2], strict=True))
            keep(Event(tf.compat.as_str(op), tuple(inputs), named, tuple(outputs or ())))

    op_callbacks.add_op_callback(callback)
    try:
        yield
    finally:
        op_callbacks.remove_op_callback(callback)


class Inliner:
    """Runs functions again, op by op: only the ops that their results depend on."""

    def __init__(self) -> None:
        self._graphs: dict[str, Any] = {}

    def events(self, event: Event) -> list[Event]:
        """The event itself, or the ops of the function that it calls."""
        if not context.context().has_function(event.op):
            return [event]
        found: list[Event] = []
        results = self._call(event.op, event.inputs, found)
        pairs = zip(results, event.outputs, strict=True)
        return found + [Event("Identity", (ours,), {}, (theirs,)) for ours, theirs in pairs]

    def _call(self, name: str, arguments: Sequence[Any], found: list[Event]) -> list[Any]:
        if name not in self._graphs:
            definition = context.context().get_function_def(name)
            self._graphs[name] = function_def_to_graph.function_def_to_graph(definition)
        graph = self._graphs[name]
        values = {each.name: given for each, given in zip(graph.inputs, arguments, strict=True)}
        for op in _in_order([each.op for each in graph.outputs]):
            if op.type != "Placeholder":
                outputs = self._run(op, [values[each.name] for each in op.inputs], found)
                values.update(zip((each.name for each in op.outputs), outputs, strict=True))
        return [values[each.name] for each in graph.outputs]

    def _run(self, op: Any, inputs: list[Any], found: list[Event]) -> Sequence[Any]:
        def call(attribute: str, arguments: Sequence[Any]) -> list[Any]:
            return self._call(op.get_attr(attribute).name, arguments, found)

        match op.type:
            case "Const":
                return [tf.constant(tf.make_ndarray(op.get_attr("value")), op.outputs[0].dtype)]
            case "PartitionedCall" | "StatefulPartitionedCall":
                return call("f", inputs)
            case "If" | "StatelessIf":
                return call("then_branch" if inputs[0] else "else_branch", inputs[1:])
            case "While" | "StatelessWhile":
                for _ in range(_MOST_TRIPS):
                    if not call("cond", inputs)[0]:
                        return inputs
                    inputs = call("body", inputs)
                raise Inexpressible(f"a loop of more than {_MOST_TRIPS} trips")
        attributes = {each.name: op.get_attr(each.name) for each in op.op_def.attr}
        flat = tuple(part for pair in attributes.items() for part in pair)
        outputs = execute.execute(
            op.type.encode(), len(op.outputs), inputs, flat, context.context()
        )
        found.append(Event(op.type, inputs, attributes, outputs))
        return list(outputs)


def _in_order(last: list[Any]) -> list[Any]:
    """The ops that these depend on, each after its inputs."""
    ordered: dict[Any, None] = {}
    waiting = last[::-1]
    while waiting:
        missing = [each.op for each in waiting[-1].inputs if each.op not in ordered]
        if missing:
            waiting += missing[::-1]
        else:
            ordered[waiting.pop()] = None
    return list(ordered)
