"""The worker's side of inference: everything here calls the library, and so may crash."""

import os
import runpy
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from neuri.errors import UserError
from neuri.graph import SUFFIX, read_graph
from neuri.graph.outcome import Outcome
from neuri.graph.program import Call, Node, Program, Ref, Source, TensorType
from neuri.infer.forms import Form, Query, map_leaves
from neuri.libraries.common.capture import trace_call
from neuri.libraries.common.execution import as_declared
from neuri.libraries.common.library import Backend, Library
from neuri.libraries.common.tracing import Catalogue, Inspector, Trace, Trait
from neuri.process import Channel

# A query is small, and takes microseconds; the first call of a kernel may take a tenth of a second.
QUERY_SECONDS = 0.5
# Making a suite's samples takes under a second, but for the largest.
_SUITE_SECONDS = 60.0


class Answer(NamedTuple):
    outputs: tuple[TensorType | None, ...] | None  # None if the call failed.
    error: str = ""
    fault: bool = False  # The error is a fault of the library, and no mere refusal.
    crashed: bool = False
    traits: frozenset[Trait] = frozenset()
    finite: bool = True
    differentiated: bool = False

    @property
    def passed(self) -> bool:
        return self.outputs is not None

    @property
    def shapes(self) -> tuple[tuple[int, ...] | None, ...] | None:
        if self.outputs is None:
            return None
        return tuple(output and output.shape for output in self.outputs)

    @property
    def dtypes(self) -> tuple[str | None, ...] | None:
        if self.outputs is None:
            return None
        return tuple(output and output.dtype for output in self.outputs)


class LoadedLibrary(NamedTuple):
    library: Library
    backend: Backend
    inspector: Inspector


def set_up(library: Library, catalogue: Catalogue) -> LoadedLibrary:
    return LoadedLibrary(library, library.load(), catalogue.inspector())


def list_suites(loaded: LoadedLibrary) -> dict[str, str]:
    """The API that each suite is about."""
    return {name: api for name, (api, _) in loaded.inspector.suites().items()}


def trace_suite(loaded: LoadedLibrary, channel: Channel, suite: str) -> None:
    """Sends each call as it is made, so that a crash loses only the later ones."""
    channel.begin(b"", _SUITE_SECONDS)
    _, traces = loaded.inspector.suites()[suite]
    for trace in filter(None, traces()):
        channel.send(trace)
    channel.end()


def trace_script(loaded: LoadedLibrary, channel: Channel, path: Path) -> None:
    """Sends each call of a script or graph as it is made, so that a crash loses none."""
    if path.suffix != SUFFIX:
        with loaded.inspector.tracing(channel.send):
            run_script(path)
        return
    graph, backend = read_graph(path), loaded.backend
    if problem := loaded.library.refusal(graph):
        raise UserError(f"{path}: {problem}")
    if (result := backend.run(graph)).outcome is not Outcome.VALID:
        raise UserError(f"{path} does not run: {result.message}")
    whole = graph.program()
    values = [backend.tensor(source._replace(layout=None)) for source in whole.sources]
    for node in whole.nodes:
        if (trace := _trace_of(loaded, node, values)) is not None:
            channel.send(trace)
        values += as_declared(node, backend.call(node, values))


def _trace_of(loaded: LoadedLibrary, node: Node, values: Sequence[Any]) -> Trace | None:
    def renumbered(refer: Callable[[Any], Ref]) -> Node:
        return map_leaves(node, lambda _, x: refer(values[x.index]) if isinstance(x, Ref) else x)

    return trace_call(renumbered, loaded.backend.describe, loaded.inspector.array)


def run_script(path: Path) -> None:
    """Runs a user's script as Python would, in its own folder. Its errors become UserErrors."""
    os.chdir(path.parent)
    sys.argv = [str(path)]
    sys.path.insert(0, str(path.parent))
    try:
        runpy.run_path(str(path), run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise UserError(f"{path} exited with {stop.code}") from stop
    except Exception as error:
        cause = "".join(traceback.format_exception_only(error)).strip()
        raise UserError(f"{path} failed: {cause}") from error


def serve(loaded: LoadedLibrary, channel: Channel) -> NoReturn:
    """Answers batches of queries. The case in flight is a query's place in its batch."""
    while True:
        started, answers = time.process_time(), []
        for index, (form, query) in enumerate(channel.receive()):
            channel.begin(b"%d" % index, QUERY_SECONDS)
            answers.append(observe(loaded, form, query))
        channel.end()
        channel.send((answers, time.process_time() - started))


def observe(loaded: LoadedLibrary, form: Form, query: Query) -> Answer:
    backend, inspector = loaded.backend, loaded.inspector
    node = form.fill(query)

    def inputs() -> list[Any]:
        tensors = [backend.tensor(source) for source in sources(form, query)]
        for index in query.gradients:
            tensors[index] = inspector.tracked(tensors[index])
        return tensors

    traits: set[Trait] = set()
    try:
        tensors = inputs()
        call: Callable[[], list[Any]] = partial(backend.call, node, tensors)
        outputs, traits = inspector.watch(call, tensors) if query.watch else (call(), traits)
        types = tuple([backend.describe(output) for output in outputs])
        differentiated = bool(query.gradients) and inspector.differentiate(outputs)
    except Exception as error:
        result = backend.classify(error)
        return Answer(None, result.message, result.outcome is Outcome.FAULT)
    if not query.thorough:
        return Answer(types, traits=frozenset(traits), differentiated=differentiated)
    if inspector.leaves_values_unset(lambda: backend.call(node, inputs())):
        traits.add(("uninitialised", None))
    return Answer(types, traits=frozenset(traits), finite=inspector.finite(outputs))


def sources(form: Form, query: Query) -> list[Source]:
    return [
        Source(
            "input",
            kind,
            query.recipes[index],
            _awkward_strides(kind.shape) if index in query.strided else None,
        )
        for index, kind in enumerate(form.types(query))
    ]


def _awkward_strides(shape: Sequence[int]) -> tuple[int, ...]:
    """Column-major with gaps, so that no two axes can be merged."""
    strides, step = [], 2
    for extent in shape:
        strides.append(step)
        step *= max(extent, 1)
    return tuple(strides)


def program(library: str, form: Form, query: Query, outputs: int = 0) -> Program:
    """The query as a graph of one node."""
    inputs = [
        source._replace(grad=index in query.gradients)
        for index, source in enumerate(sources(form, query))
    ]
    node = form.fill(query)._replace(outputs=(None,) * outputs)
    results = tuple(range(len(inputs), len(inputs) + outputs))
    plan = (Call("backward" if query.gradients else "forward"),)
    return Program(library, tuple(inputs), (node,), results, plan)
