"""Runs a graph's plan eagerly. Each library adds its own tensors, calls and gradients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.graph.outcome import VALID, Outcome, Result
from neuri.graph.program import Call, Node, Program, Source, TensorType
from neuri.graph.uses import used_tensors
from neuri.libraries.common import recipes, steps
from neuri.libraries.common.library import Backend


class Stop(BaseException):
    """Ends a run that is not valid. Keras would wrap an `Exception` in one of its own."""

    def __init__(self, result: Result) -> None:
        self.result = result


class Execution(ABC):
    """One run of a plan."""

    program: Program
    values: Sequence[Any] = ()  # Every tensor of the latest call, by number.
    results: Sequence[Any] = ()
    gradients: Sequence[Any] = ()  # Of the latest backward pass, unless tensors hold theirs.
    observed: Sequence[Any] = ()  # The types that each node returned.
    _as_stated = True  # Whether the current step has the graph's own inputs.

    @abstractmethod
    def step(self, step: Call, sources: Sequence[Source]) -> None:
        """Runs one step of the plan. Raises Stop."""

    @abstractmethod
    def run_nodes(self, sources: Sequence[Any]) -> list[Any]:
        """Every tensor of one call of the model, by number. Raises Stop."""

    def run(self) -> Result:
        if problem := steps.problem(self.program, recipes.problem):
            raise UserError(problem)
        try:
            for step in self.program.plan:
                sources = steps.step_sources(self.program, step)
                self._as_stated = sources is self.program.sources
                self.step(step, sources)
        except Stop as stop:
            return stop.result
        return VALID

    def _fit(self, index: int, outputs: list[Any]) -> list[Any]:
        """A node may name more outputs than its call returns, if nothing reads the others."""
        node, first = self.program.nodes[index], len(self.values)
        missing = range(first + len(outputs), first + len(node.outputs))
        if missing and not used_tensors(self.program).isdisjoint(missing):
            message = f"the call returned {len(outputs)} tensors, and the graph needs more"
            raise Stop(Result(Outcome.INVALID, message, index))
        return as_declared(node, outputs)


class NodeByNode(Execution):
    """An execution that calls each node from Python."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.values, self.gradients = [], []

    @abstractmethod
    def call(self, index: int, node: Node, values: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """A node's outputs, and their types before any later write to them. Raises Stop."""

    def run_nodes(self, sources: Sequence[Any]) -> list[Any]:
        self.values = values = list(sources)
        observed = []
        for index, node in enumerate(self.program.nodes):
            outputs, types = self.call(index, node, values)
            observed.append(types)
            values += outputs if len(outputs) == len(node.outputs) else self._fit(index, outputs)
        if self._as_stated or not self.observed:
            self.observed = observed
        return values


class EagerBackend(Backend):
    """A backend that runs each graph with an `Execution`."""

    _observed: Sequence[list[Any]] = ()

    @abstractmethod
    def execution(self, program: Program) -> Execution: ...

    def preload(self) -> None:
        """Most libraries import all their operators at once."""

    def is_documented(self, api: str) -> bool:
        return True

    def run(self, graph: Graph) -> Result:
        return self.execute(graph.program())[0]

    def execute(self, program: Program) -> tuple[Result, Execution]:
        """`run`, for a caller that wants the tensors too."""
        execution = self.execution(program)
        return self._finish(execution), execution

    def _finish(self, execution: Execution) -> Result:
        if (result := execution.run()) is VALID:
            self._observed = execution.observed
        return result

    def observed_types(self) -> list[list[TensorType | None]]:
        return list(self._observed)


def check_source(source: Source, elements: int) -> None:
    """An imported array may have any size, since its owner chose that."""
    if elements > recipes.MAX_ELEMENTS and source.recipe.name != "file":
        raise Stop(Result(Outcome.UNSUPPORTED, "a source is too large to test"))


def checked(types: list[TensorType | None], node: int) -> list[TensorType | None]:
    """The types of a node's outputs. Stops the run if one of them is too large."""
    if any(kind and recipes.volume(kind.shape) > recipes.MAX_ELEMENTS for kind in types):
        raise too_large(node)
    return types


def too_large(node: int) -> Stop:
    return Stop(Result(Outcome.UNSUPPORTED, "an output is too large to test", node))


def as_declared(node: Node, outputs: list[Any]) -> list[Any]:
    """As many outputs as the node names, with None for one that the call did not return."""
    declared = len(node.outputs)
    return outputs[:declared] + [None] * (declared - len(outputs))


def under_modes(
    program: Program,
    sources: Sequence[Any],
    run: Callable[[list[Any]], Sequence[Any]],
    wrap: Callable[[Call, Callable[..., Any]], Callable[..., Any]],
) -> list[Any]:
    """The program's results. `run` gives every tensor from the sources; `wrap` applies a mode."""
    places = [index for index, each in enumerate(program.sources) if each.role == "input"]

    def body(*inputs: Any) -> tuple[Any, ...]:
        given = dict(zip(places, inputs, strict=True))
        values = run([given.get(*each) for each in enumerate(sources)])
        return tuple(values[index] for index in program.returns)

    function = body
    for mode in reversed(program.modes):
        function = wrap(mode, function)
    return list(function(*(sources[index] for index in places)))
