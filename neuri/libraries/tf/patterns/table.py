"""Seeks a graph for each TFLite pattern. Only its ops are known, so several wirings are tried."""

import math
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from random import Random

import numpy as np
from tensorflow.lite.python.convert_phase import ConverterError

from neuri._core import Generator, Rules
from neuri.graph import Graph
from neuri.graph.outcome import VALID
from neuri.graph.program import Sketched, TensorType
from neuri.graph.uses import inputs_of
from neuri.libraries.common.library import Backend, Draft
from neuri.libraries.tf.adapter import allowed
from neuri.libraries.tf.executor import helpers, loading, shortcuts
from neuri.libraries.tf.patterns.compiled import patterns

# The TensorFlow ops, one after the other, that become a TFLite op of another name.
_BECOME = {
    "Add": "AddV2",
    "AveragePool2D": "AvgPool",
    "BatchMatMul": "BatchMatMulV2",
    "Concatenation": "ConcatV2",
    "Conv2D": "Conv2D BiasAdd",
    "DepthwiseConv2D": "DepthwiseConv2dNative BiasAdd",
    "Div": "RealDiv",
    "FullyConnected": "MatMul BiasAdd",
    "Gather": "GatherV2",
    "Logistic": "Sigmoid",
    "MaxPool2D": "MaxPool",
    "ReduceMax": "Max",
    "ReduceMin": "Min",
    "ReduceProd": "Prod",
    "Relu0To1": "Maximum Minimum",
    "Relu1": "Maximum Minimum",
    "TransposeConv": "Conv2DBackpropInput",
}
_CONSTANTS = ("Const", "QConst")
_BINARY = frozenset({"AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "Pow", "Equal"})
_SHAPES = ((4, 4), (1, 4, 4, 4), (2, 4, 4), (4,))
_DTYPES = ("float32", "int32", "bool")
_MOST_OPS = 9
_MOST_ELEMENTS = 2048
_TRIES = 1000  # For one dtype.
# How many wirings are converted: at least, for each op whose second operand is open, and at most.
_CONVERTED, _PER_BINARY, _MOST_CONVERTED = 6, 40, 60
# One rewrite is instantiated for up to 75 pairs of ops, which would crowd out all the others.
_INSTANCES = 2


class LitePatterns:
    target = "tf.tflite"

    def __init__(self, backend: Backend, rules: Rules, library: Path) -> None:
        self._backend = backend
        self._rules = rules
        named: dict[tuple[str, ...], str] = {}
        for name, ops in patterns(library):
            chain = tuple(op for op in reversed(ops) if op not in _CONSTANTS)
            if len(chain) > 1:  # The rules already give every op alone.
                named.setdefault(chain, name.rpartition("anonymous_")[2].lstrip("0123456789"))
        instances = sorted((name, chain) for chain, name in named.items())
        rewrites = groupby(instances, lambda instance: instance[0].partition("TFL_")[0])
        self._patterns = [each for _, alike in rewrites for each in islice(alike, _INSTANCES)]

    def names(self) -> list[str]:
        return [name for name, _ in self._patterns]

    def draft(self, number: int) -> Draft | None:
        """Picks the wiring that converts to the fewest ops, and of those the plainest."""
        ops = [op for lite in self._patterns[number][1] for op in _BECOME.get(lite, lite).split()]
        if len(ops) > _MOST_OPS or not all(allowed.PREFIX + op in allowed.apis() for op in ops):
            return None
        count = _CONVERTED + _PER_BINARY * sum(op in _BINARY for op in ops)
        scores = {}
        for graph in islice(self._graphs(ops), min(count, _MOST_CONVERTED)):
            scores[graph] = (_converted_size(graph), *_oddities(graph))
            if scores[graph][:2] == (1, False) and len(scores) >= _CONVERTED:
                break
        return Draft(min(scores, key=scores.__getitem__), None) if scores else None

    def _graphs(self, ops: list[str]) -> Iterator[Graph]:
        random, generator = Random(0), Generator(self._rules, 0)
        for dtype in _DTYPES:
            found = False
            for _ in range(_TRIES):
                calls = [_wired(op, place, random) for place, op in enumerate(ops)]
                graph = generator.follow(calls, TensorType(dtype, random.choice(_SHAPES)))
                if graph and _is_modest(graph) and self._backend.run(graph) is VALID:
                    found = True
                    yield graph
            if found:
                return


def _wired(op: str, previous: int, random: Random) -> Sketched:
    """The op, reading the previous result and either a constant or the input."""
    operands = [previous, random.choice([-1, 0]) if previous and op in _BINARY else -1]
    if previous and random.random() < 0.5 and (op in _BINARY or op.startswith("Select")):
        operands.reverse()
    return Sketched((allowed.PREFIX + op,), tuple(operands))


def _is_modest(graph: Graph) -> bool:
    """Whether the graph is small and never broadcasts both operands, which few patterns match."""
    program = graph.program()
    types = [each.type for each in program.sources] + [t for n in program.nodes for t in n.outputs]
    if not all(each and 0 < math.prod(each.shape) <= _MOST_ELEMENTS for each in types):
        return False
    shapes = [each.shape for each in types if each]
    return all(
        output is None or output.shape in [shapes[tensor] for tensor in inputs_of(node)]
        for node in program.nodes
        if node.api.removeprefix(allowed.PREFIX) in _BINARY
        for output in node.outputs
    )


def _oddities(graph: Graph) -> tuple[bool, int]:
    """Whether the input is a vector, which has no other axis to try, and the flags that are set."""
    program = graph.program()
    flags = sum(value is True for node in program.nodes for value in node.kwargs.values())
    return len(program.sources[0].type.shape) < 2, flags


def _converted_size(graph: Graph) -> float:
    """The number of TFLite ops. Infinite if converting fails or is wrong, as a seed must pass."""
    model = loading.of_program(graph.program())
    inputs = model.calls[0].inputs or ()
    try:
        function = shortcuts.FlatFunction(model.model, inputs, False)
        interpreter = helpers.load_tflite(shortcuts.FlatConverter([function]).convert(), False)
        size = len(interpreter._get_ops_details())
        results = helpers.run_tflite(interpreter, inputs)
    except (ConverterError, RuntimeError, ValueError):
        return math.inf
    agrees = (
        ours.shape == eager.shape and np.allclose(ours, eager, 1e-3, 1e-3, equal_nan=True)
        for ours, eager in zip(results, model.model(*inputs), strict=True)
    )
    return size if all(agrees) else math.inf
