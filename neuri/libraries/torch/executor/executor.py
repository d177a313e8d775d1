"""PyTorch's ways to run a case."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from neuri._core import DTYPES
from neuri.errors import UserError
from neuri.graph import Graph
from neuri.graph.cut import Snapshot
from neuri.graph.outcome import Outcome
from neuri.libraries.common.library import Backend
from neuri.libraries.torch.adapter import arrays
from neuri.libraries.torch.audit.audit import Audit
from neuri.libraries.torch.audit.noise import Noise
from neuri.libraries.torch.executor import loading, rewrites
from neuri.libraries.torch.executor.compiler import Compiler
from neuri.libraries.torch.executor.features import Features
from neuri.libraries.torch.executor.loading import LoadedCase
from neuri.libraries.torch.executor.observe import Setup, observe
from neuri.libraries.torch.importer import Inexpressible, record
from neuri.libraries.torch.inductor import compat
from neuri.libraries.torch.inductor.decomposing import Decomposing
from neuri.libraries.torch.stages import added, capture, plan
from neuri.runtimes import onnx
from neuri.stages.observation import Failure, Run
from neuri.stages.target import Around, Pipeline, Target

# It touches the matmul, attention and convolution patterns, which Inductor traces on first use.
_WARM_UP = """neuri-graph 1 torch
input x: float32[2, 2, 4, 4] = normal()
weight w: float32[2, 2, 1, 1] grad = normal()
a = torch.nn.functional.conv2d(x, w)
b = torch.matmul(a, x)
c = torch.softmax(b, -1)
"""


class TorchExecutor:
    def __init__(self, backend: Backend, cache: Path) -> None:
        self._backend = backend
        self._cache = cache

    @cached_property
    def _compiler(self) -> Compiler:
        return Compiler(self._cache)

    def warm_up(self, target: Target) -> None:
        sample = self.load(Graph.parse(_WARM_UP))
        runs = [self.audit(sample), self.precise(sample)]
        stage = target.stages[-1]
        if stage in added.names():  # It may lack the sample's operators, or start threads.
            added.backend(stage)
            stage = target.stages[0]
        if stage == "inductor":  # Batches need less of the machine than triage will.
            self._compiler.prove_toolchain()
        if not target.eager:
            # The others have little to load, and `parallel` would start threads before a fork.
            loading = [
                each for each in target.variants if each not in plan.SETTINGS.keys() - {"freezing"}
            ]
            jobs = [(sample, Pipeline(stage, variant)) for variant in loading]
            runs += self.run(jobs, lambda _: nullcontext(), quick=True)
        for run in runs:
            if isinstance(run, Failure):
                raise UserError(f"{target.name} cannot run even a simple model: {run.message}")

    def notices(self, target: Target) -> list[str]:
        return compat.notices() if target.stages[-1] == "inductor" else []

    def load(self, graph: Graph) -> LoadedCase:
        program = graph.program()
        # Without types, a layer would be converted to its input's dtype inside the model.
        nodes = program.nodes
        untyped = any(node.layer for node in nodes) and any(None in node.outputs for node in nodes)
        if untyped and self._backend.run(graph).outcome is Outcome.VALID:
            program = graph.with_types(self._backend.observed_types()).program()
        return loading.of_program(program)

    def read_model(self, path: Path, backward: bool) -> LoadedCase:
        return loading.of_file(path, backward)

    def graph_of(self, model: LoadedCase, arrays_folder: Path) -> Graph | str:
        try:
            recording = record(
                model.model(), model.steps[0].inputs(), arrays_folder, model.backward
            )
        except Inexpressible as error:
            return str(error)
        except UserError:
            raise
        except Exception as error:
            return f"it raises {self._backend.classify(error).message}"
        return Graph(recording.program)

    def variants(self, target: Target, model: LoadedCase) -> list[str]:
        features = Features(model)
        return [each for each in target.variants if features.suit(target.stages[-1], each)]

    def eager(self, model: LoadedCase) -> Run:
        return observe(model, Setup())

    def run(
        self, jobs: Sequence[tuple[LoadedCase, Pipeline]], around: Around, quick: bool
    ) -> list[Run]:
        runs = {
            number: _run_alone(model, pipeline, partial(around, number), quick)
            for number, (model, pipeline) in enumerate(jobs)
            if not plan.is_compiled(pipeline.stage)
        }
        if rest := [number for number in range(len(jobs)) if number not in runs]:
            batch = [(*jobs[number], partial(around, number)) for number in rest]
            runs.update(zip(rest, self._compiler.run(batch, quick), strict=True))
        return [runs[number] for number in range(len(jobs))]

    def audit(self, model: LoadedCase) -> Run:
        audit = Audit()
        run = observe(model, Setup(context=lambda: audit, undefined=audit.undefined))
        return audit.marked(run)

    def precise(self, model: LoadedCase) -> Run:
        return observe(model, Setup(convert=rewrites.widen, context=rewrites.Float64))

    def noisy(self, model: LoadedCase) -> Iterator[Run]:
        return (_under(Noise(run), model) for run in itertools.count())

    def intermediates(self, graph: Graph) -> list[Snapshot | None]:
        program = graph.program()
        snapshots: list[Snapshot | None] = []
        try:
            values = [self._backend.tensor(source) for source in program.sources]
            snapshots += map(_snapshot, values)
            for node in program.nodes:
                with torch.no_grad():
                    outputs = self._backend.call(node, values)
                outputs = (outputs + [None] * len(node.outputs))[: len(node.outputs)]
                values += outputs
                snapshots += map(_snapshot, outputs)
        except Exception as error:
            self._backend.classify(error)  # Raises it again if it is ours.
        return snapshots


def _under(mode: Any, model: LoadedCase) -> Run:
    return observe(model, Setup(context=lambda: mode))


def _snapshot(tensor: torch.Tensor | None) -> Snapshot | None:
    if tensor is None or not arrays.is_plain(tensor) or arrays.dtype_name(tensor) not in DTYPES:
        return None
    strides = None if tensor.is_contiguous() else tensor.stride()
    return Snapshot(arrays.dtype_name(tensor), arrays.to_array(tensor), strides)


def _run_alone(
    model: LoadedCase, pipeline: Pipeline, around: Callable[[], Any], quick: bool
) -> Run:
    if pipeline.stage in onnx.STAGES:
        from neuri.libraries.torch.stages import onnx_export  # ONNX may not be installed.

        return onnx_export.run(model, pipeline, around, quick)
    return observe(model, _setup(model, pipeline, around))


def _setup(model: LoadedCase, pipeline: Pipeline, around: Callable[[], Any]) -> Setup:
    if pipeline.stage == plan.DECOMPOSING:
        return Setup(context=Decomposing)
    if pipeline.stage == "eager":
        if pipeline.variant == "contiguous":
            return Setup(convert=rewrites.contiguous)
        return Setup(context=rewrites.OutOfPlace)
    convert = capture.export if pipeline.stage == "export" else capture.torchscript

    def prepare(module: torch.nn.Module) -> Callable[..., Any]:
        inputs = model.steps[0].inputs()
        with around(), torch.set_grad_enabled(model.backward):
            return convert(module, inputs, pipeline.variant)

    return Setup(prepare)
