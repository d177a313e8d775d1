"""PyTorch's ways to run a case."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, count
from pathlib import Path

import torch

from neuri._core import DTYPES
from neuri.graph import Graph
from neuri.graph.cut import Snapshot
from neuri.graph.outcome import Outcome
from neuri.graph.packing import Pack
from neuri.graph.program import Program
from neuri.libraries.common import plan, recipes
from neuri.libraries.common.device import Device
from neuri.libraries.common.executor import Setup
from neuri.libraries.common.library import Backend
from neuri.libraries.common.observing import ObservingExecutor
from neuri.libraries.common.overrides import Overrides
from neuri.libraries.common.recording import Recording
from neuri.libraries.torch.adapter import arrays
from neuri.libraries.torch.adapter.script_file import is_script
from neuri.libraries.torch.audit.audit import Audit
from neuri.libraries.torch.audit.noise import Noise
from neuri.libraries.torch.executor import loading, naming, packs, rewrites
from neuri.libraries.torch.executor.compiler import Compiler
from neuri.libraries.torch.executor.features import Features
from neuri.libraries.torch.executor.loading import LoadedCase
from neuri.libraries.torch.executor.observe import observe
from neuri.libraries.torch.executor.twins import Twins
from neuri.libraries.torch.importer import Inexpressible, record
from neuri.libraries.torch.importer.as_code import graph_with_code
from neuri.libraries.torch.inductor import compat
from neuri.libraries.torch.short.sources import own_seed
from neuri.stages.observation import Failure, Observation, Role, Run
from neuri.stages.stage import Job, Stage

_RANDN_DTYPES = ("float16", "bfloat16", "float32", "float64", "complex64", "complex128")


def _may_freeze(case: LoadedCase) -> bool:
    if case.script or all(call.backward for call in case.calls):  # Only inference is frozen.
        return True
    features = Features(case)
    return not features.has_state or features.can_freeze


class TorchExecutor(ObservingExecutor):
    case_of_file = staticmethod(loading.of_file)
    in_way = staticmethod(loading.in_way)
    observe = staticmethod(observe)
    intercepting = staticmethod(lambda handler: handler)  # A dispatch mode is its own context.
    new_audit, new_noise = Audit, Noise

    def __init__(
        self, backend: Backend, device: Device | None, cache: Path, overrides: Overrides
    ) -> None:
        super().__init__(backend, device)
        self._cache = cache
        self._overrides = overrides

    def run_jobs(self, jobs: Sequence[tuple[Stage, Job]]) -> list[Run]:
        """The warm-up goes without the overrides, as they might have it start threads."""
        if not self._overrides:
            return super().run_jobs(jobs)
        # A frozen model ignores changes to its weights, as it is documented to.
        freezes = self._overrides.get("torch._inductor.config.freezing")
        fit = [not freezes or _may_freeze(job.case) for _, job in jobs]
        with compat.pinned(self._overrides):
            runs = iter(super().run_jobs(list(compress(jobs, fit))))
        unfit = Failure("its weights change, so it cannot be frozen", unsupported=True)
        return [next(runs) if each else unfit for each in fit]

    @cached_property
    def compiler(self) -> Compiler:
        return Compiler(self._cache)

    def case_of_graph(self, graph: Graph) -> LoadedCase:
        program = graph.program()
        # Without types, a layer would be converted to its input's dtype inside the model.
        nodes = program.nodes
        untyped = any(node.layer for node in nodes) and any(None in node.outputs for node in nodes)
        if untyped and self.backend.run(graph).outcome is Outcome.VALID:
            program = graph.with_types(self.backend.observed_types()).program()
        return loading.of_program(program)

    def owners(self, case: LoadedCase, pack: Pack) -> dict[Role, list[int]]:
        return packs.owners(case, pack)

    def call_of_script(self, path: Path, backward: bool, call: int) -> LoadedCase:
        return loading.of_file(path, backward, call)

    def with_keywords(self, graph: Graph) -> Graph:
        return Graph(naming.with_keywords(graph.program()))

    def as_in_script(self, graph: Graph) -> LoadedCase:
        self.start_device()
        case, seeds = loading.of_program(graph.program(), one_module=True), count(recipes.SEED)

        def make_model() -> torch.nn.Module:
            torch.default_generator.manual_seed(next(seeds))
            return case.make_model()

        return replace(case, make_model=make_model)

    def code_of(self, path: Path, backward: bool, arrays_folder: Path) -> Graph | str:
        if is_script(path):
            return "a script without example_inputs()"
        try:  # The plan's first call is made once more.
            return graph_with_code(path, arrays_folder, backward, plan.FILE_CALLS - 1)
        except Inexpressible as error:
            return str(error)

    def record(self, case: LoadedCase, arrays_folder: Path | None) -> Recording:
        if case.script:
            case = loading.of_file(case.script.path, False, 0)
        return record(case.model(), case.inputs(), arrays_folder, case.backward)

    def precise(self, case: LoadedCase) -> Run:
        if case.program:
            return observe(case, Setup(convert=rewrites.shared_widen, context=rewrites.Float64))
        twins = Twins()
        return observe(case, Setup(convert=twins.of, context=lambda: twins, shown=twins.shown))

    def intermediates(self, graph: Graph) -> list[Snapshot | None]:
        with torch.no_grad():
            return super().intermediates(graph)

    def seeded(self, program: Program, numbers: Sequence[int]) -> dict[int, list[complex]]:
        in_turn, drawn = torch.Generator().manual_seed(recipes.SEED), {}
        for number in numbers:
            source = program.sources[number]
            if source.role != "const" and source.type.dtype in _RANDN_DTYPES:
                seed = own_seed(number, source)
                generator = in_turn if seed is None else torch.Generator().manual_seed(seed)
                dtype, shape = getattr(torch, source.type.dtype), source.type.shape
                drawn[number] = (
                    torch.randn(shape, dtype=dtype, generator=generator).flatten().tolist()
                )
        return drawn

    def draws(self, run: Observation) -> bool:
        seeded = torch.Generator().manual_seed(recipes.SEED).get_state()
        return set(run.random_states) != {zlib.crc32(seeded.numpy().data)}

    def snapshot(self, tensor: object) -> Snapshot | None:
        if not isinstance(tensor, torch.Tensor) or torch._C._functorch.is_functorch_wrapped_tensor(
            tensor
        ):
            return None
        if not arrays.is_plain(tensor) or arrays.dtype_name(tensor) not in DTYPES:
            return None
        strides = None if tensor.is_contiguous() else tensor.stride()
        return Snapshot(arrays.dtype_name(tensor), arrays.to_array(tensor), strides)
