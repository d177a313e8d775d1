"""Runs probes in an isolated worker, where a crash or hang costs one call."""

import hashlib
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from neuri.graph import SUFFIX, Graph
from neuri.infer import bench
from neuri.infer.bench import Observation
from neuri.infer.forms import Case, Form, Probe
from neuri.libraries.common.library import Library
from neuri.libraries.common.tracing import Catalogue, Trace
from neuri.process import Death, DeathKind, Done, Limits, Server, Worker

# Probes hold a few megabytes, so a call that wants more than this has misread an argument.
_MEMORY = 512 << 20
_SCRIPT_MEMORY = 32 << 30  # A user's script holds a real model.
_CRASH_SECONDS = 0.04  # What a crash costs, for a fork and its first calls.
_PATIENCE_SECONDS = 6.0  # What the deaths of one task may cost in all.


class GaveUp(Exception):
    """The operator in hand has died too often to be worth more probes."""


@dataclass(frozen=True)
class Finding:
    """A call that the library died of, or answered with an internal assertion."""

    id: str
    api: str
    cause: str
    graph: str
    stack: str


def _messages(worker: Worker) -> Iterable[Trace | Death]:
    while not worker.closed and not isinstance(event := worker.receive(), Done):
        yield event


class Lab:
    def __init__(self, library: Library, catalogue: Catalogue) -> None:
        self.library = library
        self.catalogue = catalogue
        self.findings: dict[str, Finding] = {}
        self.probes = 0
        self._suites: dict[str, str] = {}
        self.lost_seconds = 0.0
        self._probe_seconds = 0.0
        self._server = Server(bench.set_up, library, catalogue, limits=Limits(memory=_MEMORY))
        self._worker: Worker | None = None

    def close(self) -> None:
        self._server.close()

    def cpu_seconds(self) -> float:
        return self._server.total_cpu_seconds()

    def spent(self) -> float:
        """The CPU seconds of this process and of the probes. Quick, unlike `cpu_seconds`."""
        return time.process_time() + self._probe_seconds + self.lost_seconds

    def start_task(self) -> None:
        self.findings, self.probes, self.lost_seconds = {}, 0, 0.0

    def suites(self) -> dict[str, str]:
        self._suites = self._suites or self._server.call(bench.list_suites)
        return self._suites

    def trace_suite(self, suite: str) -> Iterable[Trace | Death]:
        self.suites()  # Loaded once in the server, rather than by each worker.
        with self._server.spawn(bench.trace_suite, suite) as worker:
            yield from _messages(worker)

    def trace_script(self, path: Path) -> Iterable[Trace | Death]:
        with ExitStack() as stack:
            server = self._server
            if path.suffix != SUFFIX:
                limits = Limits(memory=_SCRIPT_MEMORY)
                server = stack.enter_context(
                    Server(bench.set_up, self.library, self.catalogue, limits=limits)
                )
            yield from _messages(stack.enter_context(server.spawn(bench.trace_script, path)))

    def one(self, form: Form, probe: Probe) -> Observation:
        return self.run([(form, probe)])[0]

    def each(self, form: Form, probes: Iterable[Probe]) -> list[Observation]:
        return self.run([(form, probe) for probe in probes])

    def run(self, cases: Sequence[Case]) -> list[Observation]:
        """What each call did. Raises GaveUp."""
        self.probes += len(cases)
        observations: list[Observation] = []
        end = len(cases)
        while (start := len(observations)) < len(cases):
            answer = self._attempt(cases[start:end])
            if not isinstance(answer, Death):
                observations += answer
                end = len(cases)
            elif end - start > 1:
                # What came before it is lost, and runs again. Then it runs alone.
                end = start + max(int(answer.case or 0), 1)
            else:
                observations.append(self._settle(cases[start], answer))
                end = len(cases)
        return observations

    def _attempt(self, cases: Sequence[Case]) -> list[Observation] | Death:
        if self.lost_seconds > _PATIENCE_SECONDS:
            raise GaveUp
        if self._worker is None or self._worker.closed:
            self._worker = self._server.spawn(bench.serve)
        self._worker.send(cases)
        answer: tuple[list[Observation], float] | Death = self._worker.receive()
        if isinstance(answer, Death):
            hung = answer.kind is DeathKind.HANG
            self.lost_seconds += bench.PROBE_SECONDS if hung else _CRASH_SECONDS
            return answer
        self._probe_seconds += answer[1]
        for case, observation in zip(cases, answer[0], strict=True):
            if observation.fault:
                self._keep(case, "internal assertion", observation.error, observation.error)
        return answer[0]

    def _settle(self, case: Case, death: Death) -> Observation:
        if death.kind is DeathKind.CRASH:
            names = [str(frame) for frame in death.native_stack]
            place = next((name for name in names if "::" in name), "")
            cause = death.signal or "crash"
            if names and death.native_stack[0].file.endswith("libc.so.6"):
                # The allocator notices a stray write later, wherever it next happens to run.
                cause, place = f"{cause} in the C library", ""
            stack = "\n".join([*names, death.python_stack, death.stderr])
            self._keep(case, cause, re.split(r"[(<]", place)[0], stack)
            return Observation(None, str(death), fault=True, crashed=True)
        return Observation(None, str(death))

    def _keep(self, case: Case, cause: str, place: str, stack: str) -> None:
        form, probe = case
        # An assertion is known by its first words: its numbers vary from call to call.
        where = re.sub(r"-?\d+", "", place)[:120]
        operator = self.catalogue.operator(form.api)
        digest = hashlib.sha256(f"{operator} {where}".encode()).hexdigest()[:8]
        name = f"{operator.rpartition('.')[2].strip('_')}-{digest}"
        if name not in self.findings:
            if not self.library.idioms.view:  # Its tensors have no strides.
                probe = probe._replace(strided=())
            program = bench.program(self.library.name, form, probe, bool(probe.gradients))
            self.findings[name] = Finding(name, form.api, cause, Graph(program).text(), stack)
