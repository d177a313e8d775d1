"""Runs cases through torch.compile, cut short at any stage."""

import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from neuri.libraries.torch.adapter.arrays import is_plain
from neuri.libraries.torch.executor import toolchain
from neuri.libraries.torch.executor.loading import LoadedCase
from neuri.libraries.torch.executor.observe import Setup, observe, state_of
from neuri.libraries.torch.inductor import compat, pattern_hits, shortcuts
from neuri.libraries.torch.inductor.cache import hold_headers, scratch_folder
from neuri.libraries.torch.inductor.kernels import KernelBatch, Unbuilt
from neuri.libraries.torch.stages import added, plan
from neuri.libraries.torch.stages.plan import BACKENDS
from neuri.stages.observation import Failure, Observation, Run
from neuri.stages.target import Pipeline

_EVERY_COMPILE = (compat.ONE_PROCESS, compat.NO_ISA_PROBE, compat.NO_GRAPH_CACHES)

Context = Callable[[], AbstractContextManager[object]]


class _Job:
    """One compiled model, which can be run again once its kernels are built."""

    def __init__(self, case: LoadedCase, pipeline: Pipeline, around: Context) -> None:
        self._case = replace(case, make_model=self._restored_model)
        self._make_model = case.make_model
        self._mode = pipeline
        self._around = around
        self._graphs = 0
        self._gave_up = False
        self._fired: set[str] = set()

    @cached_property
    def _model(self) -> tuple[torch.nn.Module, list[tuple[Any, Any]]]:
        model = self._make_model()
        storages = [each.untyped_storage() for each in state_of(model) if is_plain(each)]
        return model, [(each, each.clone()) for each in storages]

    def _restored_model(self) -> torch.nn.Module:
        model, saved = self._model
        for storage, original in saved:
            if storage.nbytes() == original.nbytes():
                storage.copy_(original)
        return model

    def _compile(self, model: torch.nn.Module) -> Callable[..., Any]:
        dynamic = True if self._mode.variant == "dynamic" else None
        backend = BACKENDS.get(self._mode.stage) or added.backend(self._mode.stage)
        whole = plan.needs_whole_graph(self._case.program)
        return torch.compile(model, backend=backend, dynamic=dynamic, fullgraph=whole)  # type: ignore[no-any-return]

    @contextmanager
    def _calling(self) -> Iterator[None]:
        counters = compat.require(compat.COUNTERS)
        counters.clear()
        try:
            variant = compat.VARIANTS.get(self._mode.variant)
            settings = variant.applied() if variant else nullcontext()
            with settings, pattern_hits.noting(self._fired), self._around():
                yield
        finally:
            self._graphs += compat.graphs_compiled()
            self._gave_up |= any("recompile limit" in key for key in counters["unimplemented"])

    def prime(self) -> Failure | None:
        """Compiles for each kind of call, so that their kernels can be built together."""
        steps = list(self._case.steps)
        for step in dict.fromkeys(steps):
            with suppress(Unbuilt):
                run = observe(replace(self._case, steps=[step]), self._setup())
                if isinstance(run, Failure) and run.compiling:
                    return replace(run, call=steps.index(step))
        return None

    def run(self) -> Run:
        run = observe(self._case, self._setup())
        if isinstance(run, Observation):
            run.fell_back = self._gave_up or not self._graphs
            run.fired = self._fired
        return run

    def _setup(self) -> Setup:
        return Setup(self._compile, context=self._calling)


class Compiler:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        if compat.OWN_HEADERS.available:
            # Where a reproducer finds them too, when `cache` is its temporary folder.
            name = os.path.basename(compat.find(compat.DEFAULT_CACHE)())
            headers = cache / name / "precompiled_headers"
            compat.assign(compat.HEADER_FOLDER, str(headers))
            compat.assign(compat.HEADER_LOCK_FOLDER, str(headers / "locks"))
            weakref.finalize(self, hold_headers(headers).close)
        for settings in _EVERY_COMPILE:
            settings.apply()

    def prove_toolchain(self) -> bool:
        """See `toolchain.prove`."""
        with self._fresh_state():
            return toolchain.prove()

    def run(self, work: Sequence[tuple[LoadedCase, Pipeline, Context]], quick: bool) -> list[Run]:
        """Raises UserError if a build fails because this machine cannot build any kernel."""
        runs = self._run(work, quick)
        if any(isinstance(run, Failure) and run.building for run in runs):
            self.prove_toolchain()
        return runs

    def _run(self, work: Sequence[tuple[LoadedCase, Pipeline, Context]], quick: bool) -> list[Run]:
        jobs = [_Job(*each) for each in work]
        with ExitStack() as stack:
            stack.enter_context(self._fresh_state())
            # The shortcuts are known to be harmless to PyTorch's own backends only.
            if not quick or any(pipeline.stage not in BACKENDS for _, pipeline, _ in work):
                return [_alone(job) for job in jobs]
            batch = KernelBatch()
            if compat.KERNEL_BATCHES.available:
                stack.enter_context(batch.collecting())
            stack.enter_context(shortcuts.taken())
            runs: list[Run | None] = [job.prime() for job in jobs]
            # A graph break hides the kernels after it until those before it have run.
            while None in runs:
                batch.build()
                for number, job in enumerate(jobs):
                    with suppress(Unbuilt):
                        runs[number] = runs[number] or job.run()
            return [run for run in runs if run]

    @contextmanager
    def _fresh_state(self) -> Iterator[None]:
        """An empty cache of kernels, and nothing left in Dynamo afterwards."""
        fresh_cache = compat.require(compat.FRESH_CACHE)
        with scratch_folder(self._cache) as folder, fresh_cache(dir=str(folder)):
            try:
                yield
            finally:
                compat.require(compat.RESET)()


def _alone(job: _Job) -> Run:
    compat.require(compat.RESET)()
    return job.run()
