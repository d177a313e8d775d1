"""The fork server in which triage runs graphs, models and reproducers."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Any, Self, TypeVar

from neuri.code.simpler.probes import Seen, Span
from neuri.gpu import sanitizer
from neuri.graph import Graph
from neuri.graph.cut import Snapshot
from neuri.graph.outcome import Outcome
from neuri.libraries.common.library import Library
from neuri.oracle import Case, Judge, ModelFile, Verdict
from neuri.oracle.deaths import death_verdict, eager_verdict
from neuri.oracle.verdict import WRONG_RESULTS, refusal_verdict
from neuri.process import POLL_SECONDS, Channel, Death, DeathKind, Limits, Pool, RemoteError, Server
from neuri.stages.observation import Failure, Observation, Place
from neuri.stages.stage import Claim, Parts, Pipeline
from neuri.triage import rehearsal, scripts, short_scripts
from neuri.triage.examination import Examination, examine
from neuri.triage.finding import Fault
from neuri.triage.lines import LineTracer, Trace

T = TypeVar("T")

# The oracle's full number of runs costs a graph's compile again, and three times that of code. So
# the tries of a reduction get fewer, and what it ends with gets all before it is filed.
_NOISY_RUNS_OF_A_TRY, _NOISY_RUNS_OF_CODE = 6, 2


class Stopped(Exception):
    """`stop` was called."""


class _Worker(Judge):
    """What the fork server holds: a judge, and answers to triage's further questions."""

    def __init__(self, library: Library, cache: Path, array_folders: Sequence[Path]) -> None:
        super().__init__(library, cache, None, array_folders)
        self._backend = library.load()

    def without(
        self,
        target: str,
        pipeline: Pipeline,
        cases: Sequence[Case],
        off: Sequence[str | None],
        quick: bool,
        is_try: bool = True,
    ) -> list[tuple[Verdict, Parts]]:
        """Judges each case without its part of `off`, and notes which parts it used."""
        used: list[Parts] = [[] for _ in cases]

        @contextmanager
        def switched(position: int) -> Iterator[None]:
            parts: Parts = []
            try:
                with pipeline.stage.without(off[position]) as parts:
                    yield
            finally:  # A call whose kernels are not built yet ends in an exception.
                used[position] += [group for group in parts if group not in used[position]]

        is_code = all(isinstance(each, Graph) and each.has_code for each in cases)
        if is_try:
            self.executor.noisy_runs = _NOISY_RUNS_OF_CODE if is_code else _NOISY_RUNS_OF_A_TRY
        try:
            verdicts = self.judge(target, cases, switched, pipeline, quick)
        finally:
            self.executor.noisy_runs = None
        return list(zip(verdicts, used, strict=True))

    def traced(
        self, target: str, pipeline: Pipeline, graphs: Sequence[Graph], quick: bool
    ) -> list[tuple[Verdict, Trace]]:
        tracers = [LineTracer(pipeline.stage.translators, self._library.name) for _ in graphs]
        verdicts = self.judge(target, graphs, lambda at: tracers[at].recording(), pipeline, quick)
        return [(verdict, each.trace) for verdict, each in zip(verdicts, tracers, strict=True)]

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

    def readable(self, graph: Graph) -> tuple[Graph, tuple[int, ...]] | None:
        return short_scripts.readable(self.executor, graph)

    def short_script(self, graph: Graph, claim: Claim) -> str:
        run = self.executor.eager(self.load(graph)) if claim.pipeline else None
        return short_scripts.write(self._library, self.executor, graph, claim, run)

    def graph_of(self, file: ModelFile, arrays: Path) -> Graph | str:
        return self.executor.graph_of(self.load(file), arrays)

    def code_of(self, file: ModelFile, arrays: Path) -> Graph | str:
        os.chdir(file.working_folder)
        return self.executor.code_of(file.path, file.backward, arrays)

    def recorded(self, graph: Graph) -> Graph | None:
        nodes = self.executor.graph_of(self.load(graph), None)
        return nodes if isinstance(nodes, Graph) and len(nodes) else None

    def respellings(self, graph: Graph) -> list[Graph]:
        others = self.executor.respellings(graph, self._library.is_everyday)
        return list(filter(None, map(self.typed, others)))

    def with_keywords(self, graph: Graph) -> Graph | None:
        named = self.executor.with_keywords(graph)
        return None if named == graph else self.typed(named)

    def examine(self, graph: Graph, pipeline: Pipeline, place: Place) -> Examination:
        return examine(self, self._library, graph, pipeline, place)

    def rehearse(self, graph: Graph, lines: float) -> rehearsal.Rehearsal | None:
        return rehearsal.rehearse(self._library, self.executor, graph, lines)

    def probe(self, graph: Graph, lines: float) -> dict[Span, Seen]:
        return rehearsal.probe(self._library, self.executor, graph, lines)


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
        self._script_servers: dict[tuple[str, ...], Server] = {}  # By what they have imported.
        self._parts: dict[tuple[int, Pipeline], Parts] = {}  # By a failing graph's digest.
        self._warm: set[tuple[str, str]] = set()
        self._stopped = Event()
        self._own_settings = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for server in self._servers:
            server.close()

    def stop(self) -> None:
        """For any thread: ends the current work, which then raises Stopped."""
        self._stopped.set()
        for pid in filter(None, (server.pid for server in self._servers)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def cpu_seconds(self) -> float:
        return sum(server.total_cpu_seconds() for server in self._servers)

    @property
    def _servers(self) -> list[Server]:
        return list(filter(None, [self._server, *self._script_servers.values()]))

    def warm_up(self, target: str, stage: str = "") -> None:
        """With a `stage`, only for runs that stop there."""
        if self._warm.isdisjoint([(target, ""), (target, stage)]):
            with self._running() as (server, pool):
                server.call(Judge.warm_up, target, stage)
                pool.close()
            self._warm.add((target, stage))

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
        is_try: bool = False,
    ) -> list[Verdict]:
        if not quick:
            result = self._ask(seconds, Judge.judge, target, cases, None, pipeline, False)
        else:
            result = self._noting_parts(target, pipeline, cases, seconds, is_try)
        if not isinstance(result, Death):
            return result
        if len(cases) > 1:
            return [
                self.judge(target, pipeline, [case], seconds, quick, is_try)[0] for case in cases
            ]
        if self.plain(cases[0], seconds).fault:
            return [Verdict(Outcome.INVALID, message="the reference run dies")]
        return [death_verdict(result, pipeline.variant)]

    def _noting_parts(
        self, target: str, pipeline: Pipeline, cases: Sequence[Case], seconds: float, is_try: bool
    ) -> list[Verdict] | Death:
        off, quick = [None] * len(cases), self._allows_quick(target)
        results = self._ask(seconds, _Worker.without, target, pipeline, cases, off, quick, is_try)
        if isinstance(results, Death):
            return results
        for case, (verdict, parts) in zip(cases, results, strict=True):
            if verdict.fault and isinstance(case, Graph):
                self._parts[case.digest, pipeline] = parts
        return [verdict for verdict, _ in results]

    def parts(self, graph: Graph, pipeline: Pipeline) -> Parts:
        """The parts of the compiler that a graph used when `judge` found its fault."""
        return self._parts.get((graph.digest, pipeline), [])

    def judge_without(
        self, target: str, pipeline: Pipeline, case: Case, parts: Sequence[str], seconds: float
    ) -> list[Verdict]:
        """A verdict for each part of the compiler, with that part switched off."""
        cases, quick = [case] * len(parts), self._allows_quick(target)
        results = self._ask(seconds, _Worker.without, target, pipeline, cases, parts, quick)
        if isinstance(results, Death):
            return [death_verdict(results)] * len(parts)
        return [verdict for verdict, _ in results]

    def traced(
        self, target: str, pipeline: Pipeline, graphs: Sequence[Graph], seconds: float
    ) -> list[tuple[Verdict, Trace]]:
        """Each graph's verdict, with the lines of the compiler's Python code that it ran."""
        results = self._ask(
            seconds, _Worker.traced, target, pipeline, graphs, self._allows_quick(target)
        )
        if not isinstance(results, Death):
            return results
        return [(self.judge(target, pipeline, [each], seconds)[0], {}) for each in graphs]

    @contextmanager
    def with_own_settings(self) -> Iterator[None]:
        """Inside it, no run takes the shortcuts of a campaign."""
        self._own_settings = True
        try:
            yield
        finally:
            self._own_settings = False

    def _allows_quick(self, target: str) -> bool:
        return not (self._own_settings or self.library.targets[target].tuning.thorough_share)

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

    def readable(self, graph: Graph, seconds: float) -> tuple[Graph, tuple[int, ...]] | None:
        return _unless_dead(self._ask(seconds, _Worker.readable, graph))

    def short_script(self, graph: Graph, claim: Claim, seconds: float) -> str | None:
        return _unless_dead(self._ask(seconds, _Worker.short_script, graph, claim))

    def graph_of(self, file: ModelFile, arrays: Path, seconds: float) -> Graph | str:
        result = self._ask(seconds, _Worker.graph_of, file, arrays.resolve())
        return f"recording it ended in: {result}" if isinstance(result, Death) else result

    def code_of(self, file: ModelFile, arrays: Path, seconds: float) -> Graph | str:
        result = self._ask(seconds, _Worker.code_of, file, arrays.resolve())
        return f"a model whose run ends in: {result}" if isinstance(result, Death) else result

    def recorded(self, graph: Graph, seconds: float) -> Graph | None:
        """The operators that a graph's code calls in its first call, as nodes."""
        return _unless_dead(self._ask(seconds, _Worker.recorded, graph))

    def respellings(self, graph: Graph, seconds: float) -> list[Graph]:
        return _unless_dead(self._ask(seconds, _Worker.respellings, graph)) or []

    def with_keywords(self, graph: Graph, seconds: float) -> Graph | None:
        return _unless_dead(self._ask(seconds, _Worker.with_keywords, graph))

    def examine(self, fault: Fault, seconds: float) -> Examination:
        """Of a compiler's wrong result. Relations and votes have had their third opinions."""
        target, place = self.library.targets[fault.target], fault.verdict.place
        if target.eager or target.panels or fault.kind not in WRONG_RESULTS or place is None:
            return Examination()
        result = self._ask(seconds, _Worker.examine, fault.graph, fault.pipeline, place)
        return _unless_dead(result) or Examination()

    def rehearse(self, graph: Graph, lines: float, seconds: float) -> rehearsal.Rehearsal | None:
        """A run that crashes counts as one that shows nothing, since that may be the fault."""
        result = self._ask(seconds, _Worker.rehearse, graph, lines)
        if not isinstance(result, Death):
            return result
        return rehearsal.Rehearsal(0, {}) if result.kind is DeathKind.CRASH else None

    def probe(self, graph: Graph, lines: float, seconds: float) -> dict[Span, Seen]:
        return _unless_dead(self._ask(seconds, _Worker.probe, graph, lines)) or {}

    def run_script(
        self, path: Path, seconds: float, imports: tuple[str, ...] = ()
    ) -> tuple[int, str] | Death:
        """Its exit status and error output, from a new interpreter.

        With `imports`, that is a fork of an interpreter that has only imported those modules.
        """
        self._cache.mkdir(parents=True, exist_ok=True)
        environment = self.library.environment(self._cache)
        with self._running() as (server, _):
            if not imports:
                return server.run(
                    scripts.in_new_interpreter, path.resolve(), environment, seconds=seconds
                )
            if imports not in self._script_servers:
                self._script_servers[imports] = Server(
                    scripts.preload, imports, env=environment, limits=self._limits
                )
            server = self._script_servers[imports]
            return server.run(scripts.after_imports, path.resolve(), environment, seconds=seconds)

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
