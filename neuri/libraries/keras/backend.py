"""Runs graphs in Keras on this process's backend, by calling their layers directly."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from neuri.graph import Graph
from neuri.graph.outcome import Outcome, Result
from neuri.graph.program import Call, Node, Program, Source
from neuri.graph.uses import inputs_of
from neuri.libraries.common import recipes
from neuri.libraries.common.execution import EagerBackend, NodeByNode, Stop, check_source, checked
from neuri.libraries.common.source_arrays import values_of
from neuri.libraries.keras import importer
from neuri.libraries.keras.adapter import allowed, helpers, network
from neuri.libraries.keras.adapter.plan import optimizer_of
from neuri.libraries.keras.adapter.policies import node_dtype

_NO_TENSORS_OF = frozenset({"complex32", "float8_e4m3fn", "float8_e5m2"})


def source_tensor(source: Source) -> Any:
    if source.type.dtype in _NO_TENSORS_OF:
        network.absent(source.type.dtype)
    return helpers.tensor(values_of(source))


class KerasExecution(NodeByNode):
    """The layers last for all the steps of the plan. `results` are those of a step's first call.

    It can be called and has weights and losses, so `helpers` can train it as they do a model.
    """

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._network = network.Network(program)
        self._training = False

    @property
    def trainable_weights(self) -> list[Any]:
        return [each for layer in self._network.layers.values() for each in layer.trainable_weights]

    @property
    def losses(self) -> list[Any]:
        return [loss for layer in self._network.layers.values() for loss in layer.losses]

    def run(self) -> Result:
        if problem := allowed.refusal(self.program):
            return Result(Outcome.INVALID, problem)
        network.reseed(recipes.SEED)
        try:
            return super().run()
        except Exception as error:
            return network.classify(error)

    def step(self, step: Call, sources: Sequence[Source]) -> None:
        for source in sources:
            check_source(source, recipes.volume(source.type.shape))
        inputs = [source_tensor(source) for source in sources]
        self.results = []
        if step.name == "forward":
            self(inputs)
            return
        watched = [index for index, source in enumerate(sources) if recipes.wants_grad(source)]
        if step.name == "backward":
            self.gradients = helpers.backward(self, inputs, watched)
            return
        updates, rate = recipes.training(step)
        kind = getattr(keras.optimizers, optimizer_of(step))
        optimizer = network.invoke(kind, learning_rate=float(rate))
        for _ in range(updates):
            self.gradients = helpers.backward(self, inputs, watched)
            helpers.descend(optimizer, self, self.gradients)

    def __call__(self, sources: Sequence[Any], training: bool = False) -> list[Any]:
        self._training = training
        values = self.run_nodes(sources)
        results = [values[index] for index in self.program.returns]
        self.results = self.results or results  # A later call may be one that JAX traces.
        return results

    def call(self, index: int, node: Node, values: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        try:
            outputs = self._network.call_node(index, values, self._training)
        except Exception as error:
            raise Stop(network.classify(error, index)) from None
        return outputs, checked([*map(network.tensor_type, outputs)], index)


class KerasBackend(EagerBackend):
    tensor = staticmethod(source_tensor)
    describe = staticmethod(network.tensor_type)
    classify = staticmethod(network.classify)

    def call(self, node: Node, values: Sequence[Any]) -> list[Any]:
        types = (network.tensor_type(values[index]) for index in inputs_of(node))
        dtype = node_dtype(node, (kind.dtype for kind in types if kind))
        layer = network.construct(node, dtype) if node.layer else None
        return network.call(node, layer, values, training=False)

    def execution(self, program: Program) -> KerasExecution:
        return KerasExecution(program)

    def import_model(self, path: Path, folder: Path) -> tuple[Graph, list[str]]:
        return importer.import_model(path)
