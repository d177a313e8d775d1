"""Records what a model does to its example inputs, as a graph that does the same."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from neuri.graph import find_arrays_in
from neuri.graph.program import Call, Node, Program, Ref, Source, TensorType
from neuri.libraries.common.arrays import Inexpressible, recipe_of
from neuri.libraries.common.recording import Recording
from neuri.libraries.tf.adapter import allowed, calls
from neuri.libraries.tf.adapter.leaves import leaves_of
from neuri.libraries.tf.importer.events import Event, Inliner, listening
from neuri.libraries.tf.importer.operands import node_of

_ASKS_FOR_SHAPES = ("Shape", "ShapeN", "Size", "Rank")
_PASSES_THROUGH = ("Identity", "IdentityN", "_EagerConst", "CheckNumerics", "EnsureShape")
_GATHERS = {"ResourceGather": tf.gather, "ResourceGatherNd": tf.gather_nd}


def record(
    model: Callable[..., Any],
    inputs: Sequence[Any],
    folder: Path | None = None,
    backward: bool = False,
    around: AbstractContextManager[object] | None = None,
) -> Recording:
    """Calls the model once, within `around`. Arrays go into `folder`, or become literals.

    Raises Inexpressible.
    """
    arguments = tf.nest.map_structure(_as_tensor, tuple(inputs))
    heard: list[Event] = []
    with around or nullcontext(), listening(heard.append):
        returned = leaves_of(model(*arguments))
        results = [tf.convert_to_tensor(each) for each in returned if tf.is_tensor(each)]
    if not results:
        raise Inexpressible("a model that returns no tensor")
    inliner = Inliner()
    flow = _Flow([each for each in tf.nest.flatten(arguments) if tf.is_tensor(each)])
    for event in heard:
        for each in inliner.events(event):
            flow.add(each)
    if folder is not None:
        find_arrays_in(folder)
    return Recording(flow.program(results, folder, backward), results, flow.notes)


def _as_tensor(value: Any) -> Any:
    return tf.convert_to_tensor(value) if isinstance(value, np.ndarray | tf.Variable) else value


class _Flow:
    """Where each tensor came from. All tensors are kept alive, since `id` identifies them."""

    def __init__(self, inputs: list[Any]) -> None:
        self.notes: list[str] = []
        self._inputs = {id(each): each for each in inputs}
        self._heard: list[Event] = []
        self._events: list[Event] = []  # Those that can become nodes.
        self._same: dict[int, Any] = {}  # For a copy, such as Identity's output, the original.
        self._variables: dict[int, Any] = {}  # What was first read through each handle.
        self._weights: set[int] = set()
        self._varying = set(self._inputs)  # The tensors that depend on inputs or weights.

    def add(self, event: Event) -> None:
        self._heard.append(event)
        event = event._replace(inputs=[self._first(each) for each in event.inputs])
        if event.op in _PASSES_THROUGH:
            self._same.update(zip(map(id, event.outputs), event.inputs, strict=True))
        elif event.op == "ReadVariableOp":
            self._same[id(event.outputs[0])] = self._weight(event.inputs[0], event.outputs[0])
        elif event.op in _GATHERS:
            self._gather(event)
        elif event.op.startswith(("Assign", "ResourceApply", "ResourceScatter")):
            self._variables.pop(id(event.inputs[0]), None)
            self.notes[:] = ["the model changes its variables, and the graph does not"]
        else:
            self._events.append(event)
            varies = not self._varying.isdisjoint(map(id, event.inputs))
            if varies and event.op not in _ASKS_FOR_SHAPES:
                self._varying.update(map(id, event.outputs))

    def _first(self, tensor: Any) -> Any:
        return self._same.get(id(tensor), tensor)

    def _weight(self, handle: Any, value: Any) -> Any:
        first = self._variables.setdefault(id(handle), value)
        self._weights.add(id(first))
        self._varying.add(id(first))
        return first

    def _gather(self, event: Event) -> None:
        """A lookup in a variable, as a read of all of it and an ordinary gather."""
        handle, indices = event.inputs
        options = {key: value for key, value in event.attributes.items() if key == "batch_dims"}
        steps: list[Event] = []
        with listening(steps.append):
            table = tf.raw_ops.ReadVariableOp(resource=handle, dtype=event.outputs[0].dtype)
            rows = _GATHERS[event.op](table, indices, **options)
        for step in [*steps, Event("Identity", (rows,), {}, event.outputs)]:
            self.add(step)

    def _is_fixed(self, tensor: Any) -> bool:
        return id(tensor) not in self._varying

    def _needed(self, results: list[Any]) -> tuple[list[Event], list[Any]]:
        """The events that the results depend on, and the tensors that none of them made."""
        wanted = {id(each): each for each in results}

        def want(tensor: Any) -> Ref:
            wanted[id(tensor)] = tensor
            return Ref(0)

        needed = []
        for event in reversed(self._events):
            if made := wanted.keys() & set(map(id, event.outputs)):
                for key in made:
                    del wanted[key]
                if allowed.PREFIX + event.op not in allowed.apis():
                    raise Inexpressible(f"the op {event.op}, which is not an allowed operator")
                node_of(event.op, event.inputs, event.attributes, want, self._is_fixed)
                needed.append(event)
        return needed[::-1], list((self._inputs | dict(reversed(wanted.items()))).values())

    def program(self, results: list[Any], folder: Path | None, backward: bool) -> Program:
        results = [self._first(each) for each in results]
        events, given = self._needed(results)
        made = [each for event in events for each in event.outputs]
        numbers = {id(each): number for number, each in enumerate([*given, *made])}

        def node(event: Event) -> Node:
            spelt = node_of(
                event.op,
                event.inputs,
                event.attributes,
                lambda tensor: Ref(numbers[id(tensor)]),
                self._is_fixed,
            )
            return spelt._replace(outputs=tuple(map(_type_of, event.outputs)))

        return Program(
            "tf",
            tuple(self._source(each, folder, backward) for each in given),
            tuple(map(node, events)),
            tuple(numbers[id(each)] for each in results),
            (Call("backward" if backward else "forward"),),
        )

    def _source(self, tensor: Any, folder: Path | None, backward: bool) -> Source:
        key, kind = id(tensor), _type_of(tensor)
        role = "input" if key in self._inputs else "weight" if key in self._weights else "const"
        inexact = tensor.dtype.is_floating or tensor.dtype.is_complex
        recipe = recipe_of(calls.array_of(tensor), folder)
        return Source(role, kind, recipe, grad=backward and inexact and role != "const")


def _type_of(tensor: Any) -> TensorType:
    if not isinstance(tensor, tf.Tensor):
        raise Inexpressible(f"a {type(tensor).__name__}")
    if (kind := calls.tensor_type(tensor)) is None:
        raise Inexpressible(f"a tensor of dtype {tensor.dtype.name}")
    return kind
