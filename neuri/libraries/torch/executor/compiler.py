"""Runs batches of cases through `torch.compile`, and builds their kernels together."""

import itertools
import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import torch

from neuri.libraries.common.executor import Setup
from neuri.libraries.torch.executor import packs, toolchain
from neuri.libraries.torch.executor.observe import observe, saved_state
from neuri.libraries.torch.inductor import compat, overheads, shortcuts
from neuri.libraries.torch.inductor.cache import hold_headers, scratch_folder
from neuri.libraries.torch.inductor.kernels import KernelBatch, Unbuilt
from neuri.libraries.torch.inductor.settings import OWN_FLAGS, OWN_RANDOM
from neuri.stages.errors import ErrorTable
from neuri.stages.observation import Failure, Observation, Run
from neuri.stages.stage import Job

_EVERY_COMPILE = (compat.ONE_PROCESS, compat.NO_ISA_CHECK)
_serial = itertools.count()

# Calls `torch.compile` on a job's model.
Compile: TypeAlias = Callable[[Job, torch.nn.Module], Callable[..., Any]]


class _Compiled:
    """One compiled model, which can be run again once its kernels are built."""

    def __init__(self, job: Job, compile: Compile, errors: ErrorTable) -> None:
        self._job = job
        keeps_state = job.case.keeps_state
        self._case = job.case if keeps_state else replace(job.case, make_model=self._restored_model)
        self._setup = Setup(partial(compile, job), self._calling, errors=errors)
        self._tag = str(next(_serial))
        self._graphs = 0
        self._has_run = False
        self._gave_up = False
        self._broke = False  # It is a pack, and has a graph break.
        self._to_blame: frozenset[int] = frozenset()
        self.is_optimised = job.variant == OWN_FLAGS

    @cached_property
    def _model(self) -> tuple[torch.nn.Module, Callable[[], None]]:
        model = self._job.case.make_model()
        return model, saved_state(model)

    def _restored_model(self) -> torch.nn.Module:
        model, restore = self._model
        restore()
        return model

    @contextmanager
    def _calling(self) -> Iterator[None]:
        counters = compat.require(compat.COUNTERS)
        counters.clear()
        try:
            settings = compat.variant(self._job.variant).applied()
            with (
                compat.EAGER_RANDOM.applied(),
                settings,
                self._caches(),
                self._whole(),
                self._job.watching(),
            ):
                yield
        finally:
            self._graphs += compat.graphs_compiled()
            # A model file's later calls only repeat its first, which was compiled and is compared.
            if self._job.case.program or not self._has_run:
                self._gave_up |= any("recompile limit" in key for key in counters["unimplemented"])
            self._has_run = True

    def _caches(self) -> AbstractContextManager[object]:
        """A recompile may wrongly hit what the first compile saved, but never another model's."""
        if not self._job.quick:
            return nullcontext()
        case = self._job.case
        kinds = {each for each in case.calls if not each.reuses_code}
        may_recompile = len(kinds) > 1 or case.keeps_state or not case.program
        if may_recompile and compat.OWN_CACHES.available:
            return compat.replaced(compat.CACHE_TAG, self._tag)
        return compat.NO_GRAPH_CACHES.applied()

    @contextmanager
    def _whole(self) -> Iterator[None]:
        """A pack stops at a graph break, since Dynamo might leave the later members to Python."""
        if not self._job.is_pack:
            yield
            return
        stop_at_breaks = compat.require(compat.STOP_AT_BREAKS)
        try:
            with stop_at_breaks(True):
                yield
        except Exception as error:
            self._broke = isinstance(error, compat.require(compat.GRAPH_BREAK))
            self._to_blame = packs.nodes_named_by(error, self._job.case.program)
            raise

    def _explained(self, failure: Failure) -> Failure:
        unsupported = failure.unsupported or self._broke
        return replace(failure, unsupported=unsupported, nodes_to_blame=self._to_blame)

    def prime(self) -> Failure | None:
        """Compiles for each kind of call, so that their kernels can be built together."""
        calls = [] if self._case.keeps_state else list(self._case.calls)
        for call in dict.fromkeys(each for each in calls if not each.reuses_code):
            with suppress(Unbuilt):
                run = observe(replace(self._case, calls=[call]), self._setup)
                if isinstance(run, Failure) and run.compiling:
                    return self._explained(replace(run, call=calls.index(call)))
        return None

    def run(self) -> Run:
        run = observe(self._case, self._setup)
        if isinstance(run, Observation):
            run.fell_back = self._gave_up or not self._graphs
            as_eager = compat.pinned_setting("fallback_random", self._job.variant != OWN_RANDOM)
            run.keeps_draws = compat.EAGER_RANDOM.available and as_eager
            return run
        return self._explained(run)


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
        overheads.read_settings_directly()

    def prove_toolchain(self) -> bool:
        """See `toolchain.prove`."""
        with self.fresh_state():
            return toolchain.prove()

    def run(
        self, jobs: Sequence[Job], compile: Compile, errors: ErrorTable, batches: bool = True
    ) -> list[Run]:
        """Raises UserError if a build fails because this machine cannot build any kernel.

        Without `batches`, each model is called only as its plan says, and builds its own kernels.
        """
        models = [_Compiled(job, compile, errors) for job in jobs]
        quickly = _together if batches else _in_turn
        run_all = quickly if all(job.quick for job in jobs) else _alone
        with self.fresh_state(), overheads.removed():
            runs = overheads.on_a_roomy_stack(partial(run_all, models))
        if any(isinstance(run, Failure) and run.building for run in runs):
            self.prove_toolchain()
        return runs

    @contextmanager
    def fresh_state(self) -> Iterator[None]:
        """Empty caches, in a folder that is thrown away, and nothing left in Dynamo afterwards."""
        fresh_cache = compat.require(compat.FRESH_CACHE)
        with scratch_folder(self._cache) as folder, fresh_cache(dir=str(folder)):
            try:
                yield
            finally:
                compat.require(compat.RESET)()


def _alone(models: Sequence[_Compiled]) -> list[Run]:
    runs = []
    for model in models:
        compat.require(compat.RESET)()
        runs.append(model.run())
    return runs


def _in_turn(models: Sequence[_Compiled]) -> list[Run]:
    with shortcuts.taken():
        return [model.run() for model in models]


def _together(models: Sequence[_Compiled]) -> list[Run]:
    batches = {optimised: KernelBatch(optimised) for optimised in (False, True)}

    def step(model: _Compiled, action: Callable[[], Run | None]) -> Run | None:
        batch = batches[model.is_optimised]
        collecting = batch.collecting() if compat.KERNEL_BATCHES.available else nullcontext()
        with collecting, suppress(Unbuilt):
            return action()
        return None

    with shortcuts.taken(), compat.EARLY_BACKWARD.applied():
        runs = [step(model, model.prime) for model in models]
        # A graph break hides the kernels after it until those before it have run.
        while None in runs:
            for batch in batches.values():
                batch.build()
            runs = [run or step(model, model.run) for model, run in zip(models, runs, strict=True)]
    return [run for run in runs if run]
