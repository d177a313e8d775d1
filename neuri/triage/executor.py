"""The fork server in which triage runs graphs, models and reproducers."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Any, Self, TypeVar

from neuri.gpu import sanitizer
from neuri.graph import Graph
from neuri.graph.cut import Snapshot
from neuri.graph.outcome import Outcome
from neuri.libraries.common.library import Library
from neuri.oracle import Case, Judge, ModelFile, Verdict
from neuri.oracle.deaths import death_verdict, eager_verdict
from neuri.oracle.judge import refusal_verdict
from neuri.process import POLL_SECONDS, Channel, Death, Limits, Pool, RemoteError, Server
from neuri.stages.observation import Failure, Observation
from neuri.stages.stage import Pipeline

T = TypeVar("T")

_STDERR_TAIL = 20_000  # A compiler's error can have pages of context after its first line.


class Stopped(Exception):
    """`stop` was called."""


class _Worker(Judge):
    """What the fork server holds: a judge, and answers to triage's further questions."""

    def __init__(self, library: Library, cache: Path, array_folders: Sequence[Path]) -> None:
        super().__init__(library, cache, None, array_folders)
        self._backend = library.load()

    def plain(self, case: Case) -> Verdict:
        if isinstance(case, ModelFile):
            run = self.executor.eager(self.load(case))
            return refusal_verdict(run) if isinstance(run, Failure) else Verdict(Outcome.VALID)
        result = self._backend.run(case)
        if result.outcome is Outcome.FAULT:
            return eager_verdict(result)
        return Verdict(result.outcome, message=result.message)

    def typed(self, graph: Graph) -> Graph | None:
        if self._backend.run(graph).outcome is not Outcome.VALID:
            return None
        return graph.with_types(self._backend.observed_types())

    def intermediates(self, graph: Graph) -> list[Snapshot | None]:
        return self.executor.intermediates(graph)

    def taints(self, case: Case) -> list[str]:
        run = self.executor.audit(self.load(case))
        return run.taints() if isinstance(run, Observation) else []

    def runs_precisely(self, graph: Graph) -> bool:
        return isinstance(self.executor.precise(self.load(graph)), Observation)

    def graph_of(self, file: ModelFile, arrays: Path) -> Graph | str:
        return self.executor.graph_of(self.load(file), arrays)


class RemoteExecutor:
    """Asks a worker, and survives its death. `seconds` is the CPU time that an answer may take."""

    def __init__(
        self,
        library: Library,
        cache: Path,
        array_folders: Sequence[Path],
        limits: Limits | None = None,
    ) -> None:
        self.library = library
        self._cache = cache.resolve()
        self._setup = (library, self._cache, [each.resolve() for each in array_folders])
        self._gpus = library.gpus
        self._limits = limits or Limits(
            Limits.memory + (self._gpus.HOST_MEMORY if self._gpus else 0)
        )
        self._server: Server | None = None
        self._pool: Pool | None = None
        self._warm: set[str] = set()
        self._stopped = Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._server:
            self._server.close()

    def stop(self) -> None:
        """For any thread: ends the current work, which then raises Stopped."""
        self._stopped.set()
        if self._server and (pid := self._server.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def cpu_seconds(self) -> float:
        return self._server.total_cpu_seconds() if self._server else 0.0

    def warm_up(self, target: str) -> None:
        if target not in self._warm:
            with self._running() as (server, pool):
                server.call(Judge.warm_up, target)
                pool.close()
            self._warm.add(target)

    def plain(self, case: Case, seconds: float) -> Verdict:
        """The verdict on the plain eager run. Its process is fresh, as memory may get corrupted."""
        with self._running() as (server, _):
            result = server.run(_answer, (_Worker.plain, [case]), seconds=seconds)
        return eager_verdict(result) if isinstance(result, Death) else result

    def judge(
        self,
        target: str,
        pipeline: Pipeline,
        cases: Sequence[Case],
        seconds: float,
        quick: bool = True,
    ) -> list[Verdict]:
        quick = quick and not self.library.targets[target].tuning.thorough_share
        result = self._ask(seconds, Judge.judge, target, cases, None, pipeline, quick)
        if not isinstance(result, Death):
            return result
        if len(cases) > 1:
            return [self.judge(target, pipeline, [case], seconds, quick)[0] for case in cases]
        if self.plain(cases[0], seconds).fault:
            return [Verdict(Outcome.INVALID, message="the reference run dies")]
        return [death_verdict(result, pipeline.variant)]

    def imitated(
        self, graph: Graph, pipeline: Pipeline, others: Sequence[Graph], seconds: float
    ) -> int | None:
        return _unless_dead(self._ask(seconds, Judge.imitated, graph, pipeline, others))

    def typed(self, graph: Graph, seconds: float) -> Graph | None:
        return _unless_dead(self._ask(seconds, _Worker.typed, graph))

    def intermediates(self, graph: Graph, seconds: float) -> list[Snapshot | None]:
        return _unless_dead(self._ask(seconds, _Worker.intermediates, graph)) or []

    def variants(self, target: str, case: Case, seconds: float) -> list[str]:
        return _unless_dead(self._ask(seconds, Judge.variants, target, case)) or []

    def taints(self, case: Case, seconds: float) -> list[str]:
        """The kinds of undefined behaviour that the case's results rest on."""
        return _unless_dead(self._ask(seconds, _Worker.taints, case)) or []

    def runs_precisely(self, graph: Graph, seconds: float) -> bool:
        return self._ask(seconds, _Worker.runs_precisely, graph) is True

    def graph_of(self, file: ModelFile, arrays: Path, seconds: float) -> Graph | str:
        result = self._ask(seconds, _Worker.graph_of, file, arrays.resolve())
        return f"recording it ended in: {result}" if isinstance(result, Death) else result

    def run_script(self, path: Path, seconds: float) -> tuple[int, str] | Death:
        """Its exit status and error output, from a new interpreter."""
        self._cache.mkdir(parents=True, exist_ok=True)
        environment = self.library.environment(self._cache)
        with self._running() as (server, _):
            return server.run(_run_script, path.resolve(), environment, seconds=seconds)

    def sanitize(self, path: Path, seconds: float) -> str:
        """What compute-sanitizer says of a script. Empty without it, or without a GPU."""
        if not (self._gpus and sanitizer.program()):
            return ""
        with self._running() as (server, _):
            return _unless_dead(server.run(_sanitize, path.resolve(), seconds=seconds)) or ""

    def _ask(self, seconds: float, method: Callable[..., T], *arguments: Any) -> T | Death:
        with self._running() as (_, pool):
            [(_, answer)] = pool.map(_answer, [(method, arguments)], seconds)
        return answer

    @contextmanager
    def _running(self) -> Iterator[tuple[Server, Pool]]:
        if self._stopped.is_set():
            raise Stopped
        if self._server is None or self._pool is None:
            self._server = Server(_Worker, *self._setup, limits=self._limits)
            self._pool = Pool(self._server, 1)
        try:
            while not (self._stopped.is_set() or self._server.ready(POLL_SECONDS)):
                pass
            if not self._stopped.is_set():
                yield self._server, self._pool
        except RemoteError:
            if not self._stopped.is_set():
                raise
        if self._stopped.is_set():  # Whatever the answer was, the kill may have caused it.
            self.close()
            raise Stopped


def _unless_dead(result: T | Death) -> T | None:
    return None if isinstance(result, Death) else result


def _answer(worker: _Worker, _: Channel, question: tuple[Callable[..., T], Sequence[Any]]) -> T:
    method, arguments = question
    return method(worker, *arguments)


def _sanitize(_: _Worker, __: Channel, path: Path) -> str:
    return sanitizer.report(path)


def _run_script(
    _: _Worker, __: Channel, path: Path, variables: Mapping[str, str]
) -> tuple[int, str]:
    done = subprocess.run(
        [sys.executable, str(path)],
        env={**os.environ, **variables},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=False,
    )
    return done.returncode, done.stderr[-_STDERR_TAIL:].decode(errors="replace")
