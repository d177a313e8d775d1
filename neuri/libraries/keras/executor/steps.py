"""Divides a call of a model into the steps that can be blamed, and names what each one writes."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from neuri.graph.program import Node, Program
from neuri.libraries.keras.adapter.plan import PlannedCall, edges
from neuri.stages.observation import Phase, Place, Reach, Role, TracedStep

# By a node's name. Other layers mix samples, or take an axis that may be the first.
_REACHES = {
    Reach.NONE: r"(ZeroPadding|Cropping)\dD|UpSampling[13]D|Concatenate|Flatten|Permute|"
    r"RepeatVector|Reshape",
    Reach.ELEMENT: r"Add|Subtract|Multiply|Maximum|Minimum|add|subtract|multiply|divide",
    Reach.SAMPLE: r"Dense|.*Conv\dD(Transpose)?|.*Pooling\dD|LSTM|GRU|SimpleRNN",
}


class Weight(NamedTuple):
    node: int
    name: str
    trainable: bool
    dtype: str


def node_api(node: Node) -> str:
    """An `Activation` layer is only the function that it names."""
    if node.api == "keras.layers.Activation" and node.layer:
        return f"keras.activations.{node.layer.kwargs.get('activation')}"
    return node.api


def loss_api(call: PlannedCall) -> str:
    return f"keras.losses.{call.loss}"


def optimizer_api(call: PlannedCall) -> str:
    assert call.update is not None
    return f"keras.optimizers.{call.update.optimizer}"


class Steps:
    """Of one call. Losses are numbered as the edges that they read."""

    def __init__(self, program: Program, weights: Sequence[Weight], number: int) -> None:
        self._program, self._weights, self._number = program, weights, number
        self._edges = edges(program)
        self._outputs: list[range] = []
        first = len(program.sources)
        for node in program.nodes:
            self._outputs.append(range(first, first + len(node.outputs)))
            first += len(node.outputs)

    def of(self, call: PlannedCall) -> Iterator[TracedStep]:
        nodes = range(len(self._program.nodes))
        yield from map(self._forward, nodes)
        if call.loss:
            yield from self._losses(call)
            yield from map(self._backward, reversed(nodes))
        if call.update:
            yield from self._updates(call)

    def _place(self, role: Role, number: int) -> Place:
        return Place(self._number, role, number)

    def _name(self, node: int) -> str:
        return node_api(self._program.nodes[node]).rpartition(".")[2]

    def _own(self, node: int) -> dict[int, Weight]:
        return {number: each for number, each in enumerate(self._weights) if each.node == node}

    def _operands(self, node: int) -> dict[int, int]:
        return {number: e.tensor for number, e in enumerate(self._edges) if e.reader == node}

    def _reads(self, node: int) -> tuple[Place, ...]:
        operands = [self._place(Role.ACTIVATION, each) for each in self._operands(node).values()]
        return (*operands, *(Place(self._number - 1, Role.STATE, each) for each in self._own(node)))

    def _forward(self, node: int) -> TracedStep:
        name, outputs = self._name(node), self._outputs[node]
        writes = {
            self._place(Role.ACTIVATION, tensor): f"{_nth('output', index, outputs)} of {name}"
            for index, tensor in enumerate(outputs)
        }
        writes[self._place(Role.PENALTY, node)] = f"the penalty of {name}"
        for number, weight in self._own(node).items():
            if not weight.trainable:
                writes[self._place(Role.STATE, number)] = f"the {weight.name} of {name}"
        return self._step(Phase.FORWARD, node, self._reads(node), writes, _reach(name))

    def _losses(self, call: PlannedCall) -> Iterator[TracedStep]:
        for number, edge in enumerate(self._edges):
            if edge.reader is None:
                writes = {
                    self._place(Role.LOSS, number): f"the {call.loss} loss",
                    self._place(Role.GRADIENT, number): f"the gradient of the {call.loss} loss",
                }
                reads = (self._place(Role.ACTIVATION, edge.tensor),)
                yield TracedStep(Phase.LOSS, loss_api(call), None, reads, writes)

    def _backward(self, node: int) -> TracedStep:
        name, outputs, operands = self._name(node), self._outputs[node], self._operands(node)
        arriving = [number for number, edge in enumerate(self._edges) if edge.tensor in outputs]
        reads = (
            *self._reads(node),
            *(self._place(Role.ACTIVATION, tensor) for tensor in outputs),
            *(self._place(Role.GRADIENT, number) for number in arriving),
        )
        names = {number: _nth("input", index, operands) for index, number in enumerate(operands)}
        for number, weight in self._own(node).items():
            names[len(self._edges) + number] = f"the {weight.name}"
        writes = {
            self._place(Role.GRADIENT, number): f"the gradient of {what} of {name}"
            for number, what in names.items()
        }
        return self._step(Phase.BACKWARD, node, reads, writes, Reach.ALL)

    def _step(
        self,
        phase: Phase,
        number: int,
        reads: tuple[Place, ...],
        writes: dict[Place, str],
        reach: Reach,
    ) -> TracedStep:
        node = self._program.nodes[number]
        return TracedStep(
            phase, node_api(node), number, reads, writes, reach=reach, portable=_is_portable(node)
        )

    def _updates(self, call: PlannedCall) -> Iterator[TracedStep]:
        for number, weight in enumerate(self._weights):
            # An optimiser's epsilon and squared gradients do not fit in 16 bits.
            narrow = weight.dtype.endswith("float16")
            # That layer changes its kernel in the forward pass, which is not seen until after this.
            rewritten = self._name(weight.node) == "SpectralNormalization"
            if weight.trainable and not (narrow or rewritten):
                gradient = len(self._edges) + number
                reads = (
                    Place(self._number - 1, Role.STATE, number),
                    *(Place(each, Role.GRADIENT, gradient) for each in range(self._number + 1)),
                )
                name = f"the {weight.name} of {self._name(weight.node)} after the optimiser's step"
                writes = {self._place(Role.STATE, number): name}
                # Its gradient may be sparse, and a fault in handling that shows in most optimisers.
                sparse = self._name(weight.node) == "Embedding"
                api = self._program.nodes[weight.node].api if sparse else optimizer_api(call)
                yield TracedStep(Phase.UPDATE, api, None, reads, writes, elementwise=True)


def _is_portable(node: Node) -> bool:
    """Keras says neither which bicubic kernel it means, nor how to round interpolated integers."""
    method = (node.layer or node).kwargs.get("interpolation", "nearest")
    is_whole = any(each and "float" not in each.dtype for each in node.outputs)
    return method == "nearest" or not (method == "bicubic" or is_whole)


def _reach(name: str) -> Reach:
    found = (reach for reach, names in _REACHES.items() if re.fullmatch(names, name))
    return next(found, Reach.ALL)


def _nth(noun: str, index: int, among: range | dict[int, int]) -> str:
    return f"{noun} {index}" if len(among) > 1 else f"the {noun}"
