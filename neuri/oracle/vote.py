"""Runs a graph on each voter of a panel, and decides who is wrong."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.oracle.blame import blame
from neuri.oracle.deaths import death_verdict
from neuri.oracle.evidence import Evidence
from neuri.oracle.peers import Peer, Peers
from neuri.oracle.verdict import Verdict, exception_verdict
from neuri.process import Death
from neuri.stages.observation import Failure, Observation, Place, Role, Run
from neuri.stages.stage import Blame, LoadedCase, Voter


class _Case(NamedTuple):
    graph: Graph
    voter: str
    quick: bool


class Vote:
    """A vote on one graph. `seconds` is the CPU time that each run of it may take."""

    def __init__(
        self, peers: Peers, panel: Sequence[Voter], graph: Graph, quick: bool, seconds: float
    ) -> None:
        self._peers = peers
        self._panel = {voter.name: voter for voter in panel}
        self._graph, self._quick, self._seconds = graph, quick, seconds
        self._trusted = next((voter.name for voter in panel if voter.trusted), None)
        self._runs: dict[str, Run | Death] = {}

    def cast(self) -> None:
        for name, voter in self._panel.items():
            case = _Case(self._graph, name, self._quick)
            self._runs[name] = self._peers.ask(voter.environment, _run, case, self._seconds)
            if voter.trusted and not isinstance(self._runs[name], Observation):
                return

    def verdict(self) -> Verdict:
        """VALID only if the graph ran on every voter."""
        ran = {name: run for name, run in self._runs.items() if isinstance(run, Observation)}
        failed = {name: run for name, run in self._runs.items() if isinstance(run, Failure)}
        for name, run in self._runs.items():
            if isinstance(run, Death):
                return replace(death_verdict(run), blame=Blame((name,), tuple(ran)))
            if isinstance(run, Failure) and run.internal:
                return _raised(name, run, ran)
        # Two voters that ran can still disagree, and a wrong result may be why a third one raised.
        traces = ran | {name: run.before for name, run in failed.items() if run.before}
        verdict = blame(traces, self._trusted, cache(self._evidence)) if len(traces) > 1 else None
        if verdict and (verdict.fault or not failed):
            return verdict
        for name, failure in failed.items():
            if failure.unsupported:
                return Verdict(Outcome.UNSUPPORTED, message=f"{name}: {failure.message}")
        name, failure = next(iter(failed.items()))
        # If most refuse the graph, or no voter has a result, those that ran it are only lenient.
        if len(failed) > len(ran) or all(_emptied(run, failure) for run in ran.values()):
            return Verdict(Outcome.INVALID, message=f"{name}: {failure.message}")
        return _raised(name, failure, ran)

    def _evidence(self, name: str) -> Evidence:
        environment, case = self._panel[name].environment, _Case(self._graph, name, self._quick)

        def ask(question: Callable[[Peer, _Case], Run]) -> Run:
            run = self._peers.ask(environment, question, case, self._seconds)
            return Failure(str(run)) if isinstance(run, Death) else run

        def noisy() -> Iterator[Run]:
            run = self._peers.ask(environment, _noisy, case, self._seconds)
            while not isinstance(run, Death):
                yield run
                run = self._peers.ask(environment, _noisy, None, self._seconds)

        return Evidence(lambda: ask(_audit), lambda: ask(_precise), noisy)


def _emptied(run: Observation, failure: Failure) -> bool:
    """Whether the step that failed elsewhere makes nothing of operands that are not empty."""
    failed = failure.step and (failure.step.phase, failure.step.node)

    def sizes(places: Iterable[Place]) -> list[int]:
        found = (run.values.get(at) for at in places if at.role is Role.ACTIVATION)
        return [each.data.size for each in found if each]

    steps = (each for each in run.steps if (each.phase, each.node) == failed)
    return any(all(sizes(each.reads)) and 0 in sizes(each.writes) for each in steps)


def _raised(name: str, failure: Failure, ran: Mapping[str, Observation]) -> Verdict:
    culprit = Blame((name,), tuple(ran))
    if step := failure.step:
        culprit = culprit._replace(phase=step.phase, api=step.api, node=step.node)
    return replace(exception_verdict(failure), blame=culprit)


def _load(peer: Peer, case: _Case) -> LoadedCase:
    return peer.executor.traced(*case)


def _run(peer: Peer, case: _Case) -> Run:
    with peer.watching():
        return peer.executor.eager(_load(peer, case))


def _audit(peer: Peer, case: _Case) -> Run:
    return peer.executor.audit(_load(peer, case))


def _precise(peer: Peer, case: _Case) -> Run:
    return peer.executor.precise(_load(peer, case))


def _noisy(peer: Peer, case: _Case | None) -> Run:
    """The first noisy run of a case, or else the next one."""
    if case:
        peer.noise = peer.executor.noisy(_load(peer, case))
    return next(peer.noise, Failure("the worker was replaced"))
