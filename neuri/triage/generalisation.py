"""Moves a reduced fault to the most ordinary form that still fails, and notes what it needs.

Reduction drifts towards tensors of one element and rare operators, which hide a plain fault.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from neuri._core import Rules
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.graph.passes import graphs_of
from neuri.oracle import Verdict
from neuri.oracle.verdict import WRONG_RESULTS
from neuri.rules.propagation import retyped
from neuri.stages.stage import Pipeline
from neuri.triage import ordinary
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault
from neuri.triage.identity import same_fault
from neuri.triage.ordinary import Change
from neuri.triage.reduction import Reduction, is_accepted

_MOST_WAYS = 2  # Of one change. Each costs a compile.
# A program in plain operators may have so many more nodes than the one that it replaces.
_MORE_NODES = 1


class _Case(NamedTuple):
    graph: Graph
    pipeline: Pipeline | None


class Generalisation:
    def __init__(
        self,
        executor: RemoteExecutor,
        rules: Rules,
        fault: Fault,
        seconds: float,
        in_time: Callable[[], bool],
    ) -> None:
        self.fault = fault  # Its most ordinary form so far.
        self.needs: list[str] = []  # Without each, a run was right.
        self.freedoms: list[str] = []  # With each, a run was still wrong.
        self._executor = executor
        self._library = executor.library
        self._rules = rules
        self._seconds = seconds  # For one try.
        self._in_time = in_time
        self._verdicts: dict[tuple[int, Pipeline | None], Verdict] = {}

    def run(self) -> None:
        if self.fault.graph.has_code:  # Its extents and dtypes are written into its statements.
            self._settle([ordinary.READABLE])
            return
        self._respell()
        self._name_arguments()
        self._settle(ordinary.of_extents(self._rules))
        before, changes = self.fault, ordinary.of_arguments(self.fault.graph.program())
        self._settle([*self._of_variant(), *changes], boldly=False)
        if self.fault is not before:
            self._settle([ordinary.READABLE])

    def try_other_floats(self) -> None:
        fault = self.fault
        programs = {} if fault.graph.has_code else ordinary.in_other_floats(fault.graph.program())
        cases = {
            dtype: _Case(graph, fault.pipeline)
            for dtype, program in programs.items()
            for graph in graphs_of([program])
        }
        if self._in_time():
            self._judge(list(cases.values()))
            self.freedoms += [dtype for dtype, case in cases.items() if self._fails(case)]

    def _of_variant(self) -> Iterator[Change]:
        """An eager target's variants are relations, of which none is plainer."""
        target, variant = self._library.targets[self.fault.target], self.fault.variant
        if variant not in ("", target.variants[0]) and not target.eager:
            is_dynamic = variant == "dynamic"
            yield Change(
                "dynamic shapes" if is_dynamic else f"the variant {variant}",
                "static shapes" if is_dynamic else "the default settings",
                lambda program: [program],
                target.variants[0],
            )

    def _respell(self) -> None:
        """Rare operators give way to common ones, and then the needless nodes go."""
        fault = self.fault
        is_compiled = fault.pipeline and not self._library.targets[fault.target].eager
        is_rare = not all(map(self._library.is_everyday, fault.graph.apis))
        if not (is_compiled and is_rare and fault.kind in WRONG_RESULTS):
            return
        for graph in self._executor.respellings(fault.graph, self._seconds):
            [verdict] = self._judge([_Case(graph, fault.pipeline)])
            if verdict.fault and verdict.kind is fault.kind:
                other = replace(fault, graph=graph, verdict=verdict, as_if=None)
                reduction = Reduction(self._executor, self._rules, other, self._seconds)
                reduction.drop_nodes(self._in_time)
                if len(reduction.fault.graph) <= len(fault.graph) + _MORE_NODES:
                    self.fault = reduction.fault
                    return

    def _name_arguments(self) -> None:
        """Then each is tried with its default too. A rewrite may see only the positional ones."""
        graph, pipeline = self.fault.graph, self.fault.pipeline
        if pipeline and (named := self._executor.with_keywords(graph, self._seconds)):
            self._judge([case := _Case(named, pipeline)])
            if self._fails(case):
                self._adopt(case, ())

    def _settle(self, changes: Sequence[Change], boldly: bool = True) -> None:
        """Makes all the changes at once if it can, and else those that the fault survives."""
        start = _Case(self.fault.graph, self.fault.pipeline)
        tried = {each: ways for each in changes if (ways := self._ways(each, start))}
        if not (tried and self._in_time()):
            return
        if boldly:
            boldest, made = start, list[Change]()
            for change in changes:
                if ways := self._ways(change, boldest, 1):
                    boldest, made = ways[0], [*made, change]
            self._judge([boldest])
            if self._fails(boldest):
                self._adopt(boldest, made)
                return
            if not self._in_time():
                return
        self._judge([case for ways in tried.values() for case in ways])
        survived = [change for change, ways in tried.items() if any(map(self._fails, ways))]
        for change, ways in tried.items():
            if change.need and change not in survived and any(map(self._is_right, ways)):
                self.needs.append(change.need)
        if survived:
            self._adopt(next(filter(self._fails, tried[survived[0]])), survived[:1])
            self._settle(survived[1:])

    def _ways(self, change: Change, start: _Case, most: int = _MOST_WAYS) -> list[_Case]:
        pipeline, program = start.pipeline, start.graph.program()
        if pipeline and change.variant:
            return [_Case(start.graph, pipeline._replace(variant=change.variant))]

        def distinct() -> Iterator[Graph]:
            seen = {start.graph.digest}
            for graph in filter(None, map(self._if_valid, graphs_of(change.ways(program)))):
                if graph.digest not in seen:
                    seen.add(graph.digest)
                    yield graph

        return [_Case(graph, pipeline) for graph in islice(distinct(), most)]

    def _if_valid(self, graph: Graph) -> Graph | None:
        """With its types. Where eager mode is what fails, only the rules can tell."""
        if self.fault.pipeline:
            return graph if graph.has_code else self._executor.typed(graph, self._seconds)
        if not is_accepted(self.fault.graph, self._rules):
            return graph
        return next(graphs_of([retyped(self._rules, graph.program())]), None)

    def _judge(self, cases: Sequence[_Case]) -> list[Verdict]:
        new = {(x.graph.digest, x.pipeline): x for x in cases}
        for pipeline in dict.fromkeys(each.pipeline for each in cases):
            graphs = [
                x.graph for k, x in new.items() if k not in self._verdicts and k[1] == pipeline
            ]
            if pipeline and graphs:
                verdicts = self._executor.judge(
                    self.fault.target, pipeline, graphs, self._seconds, is_try=True
                )
            else:
                verdicts = [self._executor.plain(each, self._seconds) for each in graphs]
            self._verdicts |= zip(((x.digest, pipeline) for x in graphs), verdicts, strict=True)
        return list(map(self._verdict, cases))

    def _verdict(self, case: _Case) -> Verdict:
        return self._verdicts[case.graph.digest, case.pipeline]

    def _fails(self, case: _Case) -> bool:
        return same_fault(self.fault.verdict, self._verdict(case))

    def _is_right(self, case: _Case) -> bool:
        verdict = self._verdict(case)
        return verdict.outcome is Outcome.VALID and verdict.compared

    def _adopt(self, case: _Case, changes: Sequence[Change]) -> None:
        verdict = self._verdict(case)
        self.fault = replace(self.fault, graph=case.graph, pipeline=case.pipeline, verdict=verdict)
        self.freedoms += [each.freedom for each in changes if each.freedom]
