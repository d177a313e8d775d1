"""Runs queries in an isolated worker, where a crash or hang costs one call."""

import hashlib
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from neuri.graph import SUFFIX, Graph
from neuri.infer import worker
from neuri.infer.forms import Case, Form, Query
from neuri.infer.worker import Answer
from neuri.libraries.common.library import Library
from neuri.libraries.common.tracing import Catalogue, Trace
from neuri.process import Death, DeathKind, Done, Limits, Server, Worker

# Queries hold a few megabytes, so a call that wants more than this has misread an argument.
_MEMORY = 512 << 20
_SCRIPT_MEMORY = 32 << 30  # A user's script holds a real model.
_CRASH_SECONDS = 0.04  # What a crash costs, for a fork and its first calls.
_PATIENCE_SECONDS = 6.0  # What the deaths of one task may cost in all.


class GaveUp(Exception):
    """The current operator has crashed or hung too often to be worth more queries."""


@dataclass(frozen=True)
class Finding:
    """A call that the library died of, or answered with an internal assertion."""

    id: str
    api: str
    cause: str
    graph: str
    stack: str


def _messages(process: Worker) -> Iterable[Trace | Death]:
    while not process.closed and not isinstance(event := process.receive(), Done):
        yield event


class QueryExecutor:
    def __init__(self, library: Library, catalogue: Catalogue) -> None:
        self.library = library
        self.catalogue = catalogue
        self.findings: dict[str, Finding] = {}
        self.queries = 0
        self._suites: dict[str, str] = {}
        self.lost_seconds = 0.0
        self._query_seconds = 0.0
        self._server = self._new_server(_MEMORY)
        self._worker: Worker | None = None

    def _new_server(self, memory: int) -> Server:
        return Server(worker.set_up, self.library, self.catalogue, limits=Limits(memory=memory))

    def close(self) -> None:
        self._server.close()

    def cpu_seconds(self) -> float:
        return self._server.total_cpu_seconds()

    def spent(self) -> float:
        """The CPU seconds of this process and of the queries. Quick, unlike `cpu_seconds`."""
        return time.process_time() + self._query_seconds + self.lost_seconds

    def start_task(self) -> None:
        self.findings, self.queries, self.lost_seconds = {}, 0, 0.0

    def suites(self) -> dict[str, str]:
        self._suites = self._suites or self._server.call(worker.list_suites)
        return self._suites

    def trace_suite(self, suite: str) -> Iterable[Trace | Death]:
        self.suites()  # Loaded once in the server, rather than by each worker.
        with self._server.spawn(worker.trace_suite, suite) as process:
            yield from _messages(process)

    def trace_script(self, path: Path) -> Iterable[Trace | Death]:
        with ExitStack() as stack:
            server = self._server
            if path.suffix != SUFFIX:
                server = stack.enter_context(self._new_server(_SCRIPT_MEMORY))
            yield from _messages(stack.enter_context(server.spawn(worker.trace_script, path)))

    def one(self, form: Form, query: Query) -> Answer:
        return self.run([(form, query)])[0]

    def each(self, form: Form, queries: Iterable[Query]) -> list[Answer]:
        return self.run([(form, query) for query in queries])

    def run(self, cases: Sequence[Case]) -> list[Answer]:
        """What each call did. Raises GaveUp."""
        self.queries += len(cases)
        answers: list[Answer] = []
        end = len(cases)
        while (start := len(answers)) < len(cases):
            reply = self._attempt(cases[start:end])
            if not isinstance(reply, Death):
                answers += reply
                end = len(cases)
            elif end - start > 1:
                # The answers before the fatal query are lost: ask again, then run that one alone.
                end = start + max(int(reply.case or 0), 1)
            else:
                answers.append(self._settle(cases[start], reply))
                end = len(cases)
        return answers

    def _attempt(self, cases: Sequence[Case]) -> list[Answer] | Death:
        if self.lost_seconds > _PATIENCE_SECONDS:
            raise GaveUp
        if self._worker is None or self._worker.closed:
            self._worker = self._server.spawn(worker.serve)
        self._worker.send(cases)
        reply: tuple[list[Answer], float] | Death = self._worker.receive()
        if isinstance(reply, Death):
            hung = reply.kind is DeathKind.HANG
            self.lost_seconds += worker.QUERY_SECONDS if hung else _CRASH_SECONDS
            return reply
        self._query_seconds += reply[1]
        for case, answer in zip(cases, reply[0], strict=True):
            if answer.fault:
                self._keep(case, "internal assertion", answer.error, answer.error)
        return reply[0]

    def _settle(self, case: Case, death: Death) -> Answer:
        if death.kind is DeathKind.CRASH:
            names = [str(frame) for frame in death.native_stack]
            place = next((name for name in names if "::" in name), "")
            cause = death.signal or "crash"
            if names and death.native_stack[0].file.endswith("libc.so.6"):
                # The allocator notices a stray write later, wherever it next happens to run.
                cause, place = f"{cause} in the C library", ""
            stack = "\n".join([*names, death.python_stack, death.stderr])
            self._keep(case, cause, re.split(r"[(<]", place)[0], stack)
            return Answer(None, str(death), fault=True, crashed=True)
        return Answer(None, str(death))

    def _keep(self, case: Case, cause: str, place: str, stack: str) -> None:
        form, query = case
        # An assertion is known by its first words: its numbers vary from call to call.
        where = re.sub(r"-?\d+", "", place)[:120]
        operator = self.catalogue.operator(form.api)
        digest = hashlib.sha256(f"{operator} {where}".encode()).hexdigest()[:8]
        name = f"{operator.rpartition('.')[2].strip('_')}-{digest}"
        if name not in self.findings:
            if not self.library.idioms.view:  # Such a library has no strides.
                query = query._replace(strided=())
            program = worker.program(self.library.name, form, query, bool(query.gradients))
            self.findings[name] = Finding(name, form.api, cause, Graph(program).text(), stack)
