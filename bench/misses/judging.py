"""Shows the oracle a spoilt eager run as if a target had made it, so that nothing is compiled."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from bench.misses.cases import Case, Spoil
from bench.misses.spoiler import Spoiler
from bench.misses.witnesses import plain_run
from neuri.graph import Graph
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.library import Library
from neuri.oracle import Judge, Verdict
from neuri.oracle.vote import Vote
from neuri.process import Channel
from neuri.rules import load_rules
from neuri.stages.errors import ErrorTable
from neuri.stages.observation import Failure, Observation, Run
from neuri.stages.stage import Job, Pipeline, Stage, Voter

KERAS_BACKEND = "torch"  # The cheapest. All three voters run on it.
_TARGETS = {"torch": "torch.inductor", "tf": "tf.xla"}
_PANEL = [Voter(name, {"voter": name}) for name in ("first", "second", "spoilt")]
_SPOILS_PER_GRAPH = 2


def _spoilt(run: Run, spoil: Spoil | None) -> Run:
    if spoil is None or isinstance(run, Failure):
        return run
    return Failure(spoil.error) if spoil.error else spoil.applied(run)


class _SpoilingStage(Stage):
    name = "spoilt"
    errors: ErrorTable

    def __init__(self, spoil: Spoil | None) -> None:
        self._spoil = spoil

    def run(self, executor: Executor, job: Job) -> Run:
        return _spoilt(executor.eager(job.case), self._spoil)


class _Voters:
    """Stands in for `Peers` and for each `Peer`. Voters are alike, so they share their answers."""

    watching = nullcontext

    def __init__(self, executor: Executor, graph: Graph) -> None:
        self.executor, self.graph = executor, graph
        self.spoil: Spoil | None = None
        self._answers: dict[object, Run] = {}
        self._noisy: dict[str, int] = {}  # How many noisy runs each voter has given.

    def ask(
        self, environment: Mapping[str, str], question: Callable[..., Run], case: Any, _: float
    ) -> Run:
        name, key = environment["voter"], (question.__name__, 0)
        if question.__name__ == "_noisy":
            self._noisy[name] = 0 if case else self._noisy[name] + 1
            key = (question.__name__, self._noisy[name])
        if key not in self._answers:
            self._answers[key] = question(self, case and case._replace(voter=KERAS_BACKEND))
        is_spoilt = name == "spoilt" and question.__name__ == "_run"
        return _spoilt(self._answers[key], self.spoil if is_spoilt else None)


class Examiner:
    """The state of a fork server."""

    def __init__(self, library: Library, cache: Path) -> None:
        np.seterr(all="ignore")
        self.judge = Judge(library, cache, load_rules(library.name))
        self.voter = KERAS_BACKEND if library.name == "keras" else None
        self._voters: _Voters | None = None

    def verdict(self, graph: Graph, spoil: Spoil | None) -> Verdict:
        if not self.voter:
            pipeline = Pipeline(_SpoilingStage(spoil), "default")
            return self.judge.judge(_TARGETS[graph.library], [graph], pipeline=pipeline)[0]
        if self._voters is None or self._voters.graph != graph:
            self._voters = _Voters(self.judge.executor, graph)
        self._voters.spoil = spoil
        vote = Vote(self._voters, _PANEL, graph, True, 0)
        vote.cast()
        return vote.verdict()


def spoilt_cases(examiner: Examiner, _: Channel, graph: Graph) -> list[Case]:
    """None if the graph is invalid, or shows nothing."""
    executor = examiner.judge.executor
    run = plain_run(executor, graph, examiner.voter)
    if not isinstance(run, Observation) or run.blank or not run.values:
        return []
    spoils = Spoiler(executor, graph, examiner.voter, run, graph.digest).spoils(_SPOILS_PER_GRAPH)
    return [Case(graph.library, graph.text(), spoil) for spoil in spoils]


def excuse(examiner: Examiner, _: Channel, case: Case) -> str | None:
    """None if the oracle reports the case."""
    try:
        verdict = examiner.verdict(Graph.parse(case.graph), case.spoil)
    except Exception as error:  # A bug of the oracle's own hides the fault too.
        return f"(raised {error!r})"
    return None if verdict.fault else verdict.dismissed or f"({verdict.outcome}, with no excuse)"
