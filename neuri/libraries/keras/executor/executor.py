"""Keras's ways to run a case, on the backend of this process."""

import gc
import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import keras
import ml_dtypes
import numpy as np

from neuri.errors import UserError
from neuri.gpu import VOTER_SUFFIX
from neuri.graph import Graph
from neuri.graph.cut import Snapshot
from neuri.graph.program import Call, Node, Program
from neuri.libraries.common.device import Device
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.jitter import Jitter
from neuri.libraries.common.taint import Reason
from neuri.libraries.keras.adapter import allowed, network, plan
from neuri.libraries.keras.executor import standalone
from neuri.libraries.keras.executor.failures import failure
from neuri.libraries.keras.executor.trace import LoadedCase, trace
from neuri.stages.observation import Array, Failure, Observation, Phase, Place, Role, Run, Value

# Noise on an element is at least this share of the noise on its tensor's largest. Otherwise a zero,
# or what is left after cancellation, would hardly move.
_FLOOR = 0.25
_OBJECTS_PER_COLLECTION = 50_000
_TERMS = 64  # A layer is many operators, so its noise is that of a sum of this many terms.


class KerasExecutor(Executor):
    def __init__(self, device: Device | None) -> None:
        self.device = device
        _cut_bookkeeping()

    def case_of_graph(self, graph: Graph) -> LoadedCase:
        return LoadedCase(graph.program())

    def traced(self, graph: Graph, voter: str, quick: bool) -> LoadedCase:
        standalone.share_randomness()
        self.start_device()
        return LoadedCase(graph.program(), voter.removesuffix(VOTER_SUFFIX), quick)

    def case_of_file(self, path: Path, backward: bool) -> LoadedCase:
        """Its layers, with seeded weights. Raises UserError unless a graph has all of them."""
        from neuri.libraries.keras.importer import import_model

        graph, omissions = import_model(path)
        if omissions:
            raise UserError(
                f"{path}: no graph holds all of it ({omissions[0]}). `neuri import` keeps the rest."
            )
        plan = (Call("backward" if backward else "forward"),)
        return LoadedCase(graph.program()._replace(plan=plan))

    def graph_of(self, case: LoadedCase, arrays_folder: Path | None) -> Graph | str:
        return Graph(case.program)

    def eager(self, case: LoadedCase) -> Run:
        run = _shown(case, _run(case))
        return self.device.finished(run) if self.device and case.voter else run

    def audit(self, case: LoadedCase) -> Run:
        run = _run(case)
        if isinstance(run, Observation):
            _mark_ties(case.program, run)
            _note_promises(case.program, run)
        return _shown(case, run)

    def precise(self, case: LoadedCase) -> Run:
        return _shown(case, _run(replace(case, wide=True)))

    def noisy(self, case: LoadedCase) -> Iterator[Run]:
        clean = _run(case)
        if not isinstance(clean, Observation):
            return
        edges, calls = plan.edges(case.program), {place.call for place in clean.values}
        for number in itertools.count():
            jitter = Jitter(number)
            noise = {
                (call, index): _noise(value, jitter)
                for call, (index, edge) in itertools.product(calls, enumerate(edges))
                if (value := clean.values.get(Place(call, Role.ACTIVATION, edge.tensor)))
                and "float" in value.dtype
            }
            yield _shown(case, _run(replace(case, noise=noise)))

    def intermediates(self, graph: Graph) -> list[Snapshot | None]:
        run = _run(self.load(graph))
        seen = run if isinstance(run, Observation) else run.before
        values = seen.values if seen else {}
        numbers = [place.number for place in values if place.role is Role.ACTIVATION]
        found = (values.get(Place(0, Role.ACTIVATION, n)) for n in range(max(numbers or [-1]) + 1))
        return [Snapshot(each.dtype, each.data, None) if each else None for each in found]


def _cut_bookkeeping() -> None:
    """A small model's time goes to Python, and some of that only to making errors prettier."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        tf.debugging.disable_traceback_filtering()
    elif keras.backend.backend() == "jax":
        import jax

        jax.config.update("jax_traceback_in_locations_limit", 0)
        jax.config.update("jax_traceback_filtering", "off")


def _run(case: LoadedCase) -> Run:
    if problem := allowed.refusal(case.program):
        return Failure(problem)
    if case.voter is None:
        case = replace(case, program=case.program._replace(plan=(Call("forward"),)))
    return trace(case)


def _shown(case: LoadedCase, run: Run) -> Run:
    """A voter's whole trace; for any other case, only the model's results."""
    if case.voter or not isinstance(run, Observation):
        return run
    returned = (run.values.get(Place(0, Role.ACTIVATION, n)) for n in case.program.returns)
    return Observation({Place(0, Role.OUTPUT, n): each for n, each in enumerate(returned) if each})


def _mark_ties(program: Program, run: Observation) -> None:
    """Among equal maxima, any may get the gradient, and noise does not try every one."""
    edges = plan.edges(program)
    for step in run.steps:
        if step.phase is Phase.BACKWARD and "MaxPool" in _layers(program.nodes[step.node or 0]):
            for place in step.writes:
                if place in run.values and place.number < len(edges):
                    operand = Place(place.call, Role.ACTIVATION, edges[place.number].tensor)
                    data = run.values[operand].data
                    values, counts = np.unique(data, return_counts=True)
                    maxima = [
                        run.values[each].data.ravel()
                        for each in step.reads
                        if each.role is Role.ACTIVATION and each != operand and each in run.values
                    ]
                    tied = np.intersect1d(values[counts > 1], np.concatenate(maxima))
                    run.values[place].undefined[str(Reason.TIES)] = np.isin(data, tied)


def _note_promises(program: Program, run: Observation) -> None:
    """Fills `run.promised` with the shapes that Keras infers for each layer's outputs."""
    layers = network.Network(program)
    for step in run.steps:
        if step.phase is not Phase.FORWARD or step.node is None:
            continue
        operands = {
            place.number: keras.KerasTensor(value.data.shape, value.dtype)
            for place in step.reads
            if place.role is Role.ACTIVATION and (value := run.values.get(place))
        }
        symbols = [operands.get(number) for number in range(max(operands, default=-1) + 1)]
        try:
            outputs = layers.call_node(step.node, symbols, training=False)
        except Exception as error:
            failure(error)  # Raises it again if it is ours.
            continue
        places = [place for place in step.writes if place.role is Role.ACTIVATION]
        run.promised.update(zip(places, (tuple(each.shape) for each in outputs), strict=False))


def _layers(node: Node) -> str:
    wrapped = node.layer.kwargs.get("layer") if node.layer else None
    return f"{node.api} {wrapped.path}" if wrapped else node.api


def _noise(value: Value, jitter: Jitter) -> Array:
    narrow = value.dtype.endswith("float16")
    # A float64 model is judged no more strictly, as Keras keeps its constants in float32.
    epsilon = float(ml_dtypes.finfo(value.dtype if narrow else "float32").eps)
    size = np.abs(np.nan_to_num(value.data.astype("float64"), posinf=0, neginf=0))
    size = size + _FLOOR * (size.max(initial=0) or 1)
    return np.asarray(jitter.scaled(size, epsilon, _TERMS) - size)
