"""Reduces a fault whose graph has code. Eager runs, which are cheap, screen what is compiled."""

import ast
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeAlias

from neuri._core import Rules
from neuri.code import tidy, trees
from neuri.code.constructs import constructs
from neuri.code.simpler import inlining
from neuri.code.simpler import passes as edits
from neuri.code.simpler.draft import Draft
from neuri.graph import Graph, folding, passes
from neuri.graph.program import SCALAR, Program
from neuri.graph.sources import plainer_sources
from neuri.oracle import Verdict
from neuri.triage import circumstances, code_features
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault
from neuri.triage.identity import WRONG_OUTPUT, same_fault_in_code
from neuri.triage.reduction import Reduction
from neuri.triage.rehearsal import Rehearsal

_Pass: TypeAlias = Callable[[Draft], Iterable[trees.Edit]]
_InTime: TypeAlias = Callable[[], bool]

_BOLD = (edits.fewer_results, edits.fewer_chunks, edits.fewer_statements, edits.flatter)
_FINE = (
    edits.earlier_results,
    inlining.inlined_calls,
    inlining.local_state,
    edits.simpler_expressions,
    edits.fewer_parts,
    inlining.inlined_variables,
    edits.plainer_statements,
)
# A simpler program may run this many times the lines of the first, as when a loop loses a `break`.
_LONGER = 3
# CPU seconds for an eager run of a candidate, in which only a loop in C goes uncounted.
_REHEARSAL_SECONDS = 5


class CodeReduction(Reduction):
    def __init__(
        self, executor: RemoteExecutor, rules: Rules, fault: Fault, seconds: float
    ) -> None:
        fault = replace(fault, graph=_up_to_the_wrong_call(fault))
        super().__init__(executor, rules, fault, seconds)
        self._rehearsals = {fault.graph: executor.rehearse(fault.graph, math.inf, seconds)}
        first = self._rehearsals[fault.graph]
        self._lines = _LONGER * first.lines + 100 if first and first.lines else math.inf
        self._tried_calls: set[str] = set()  # Changes of the sources or the plan.
        self._drafts: dict[Graph, Draft] = {}
        self._tried: set[tuple[object, ...]] = set()  # Edits, by their text.

    @property
    def repeats(self) -> bool:
        """Whether a script can show the fault, as it builds several models from one module."""
        rehearsal = self._rehearsal(self.fault.graph)
        return rehearsal is None or rehearsal.repeats

    def as_nodes(self, is_worth: Callable[[Graph], bool] = lambda _: True) -> Fault | None:
        """The same fault in a graph of the operators that the code calls, if that has it."""
        recorded = self._executor.recorded(self.fault.graph, self._seconds)
        if recorded is None or self.fault.pipeline is None:
            return None
        for graph in passes.graphs_of([_with_own_inputs(recorded.program(), self._program)]):
            if is_worth(graph) and not self._library.refusal(graph):
                [verdict] = self._judged([graph], self.fault.pipeline)
                if self._is_same(verdict):
                    return replace(self.fault, graph=graph, verdict=verdict)
        return None

    def without_features(self, features: Sequence[str]) -> Fault | None:
        """What is left, right or wrong, with as many as possible cut out. None if none can be."""
        graph = self._cut(self.fault.graph, features)
        if graph == self.fault.graph:
            return None
        [verdict] = self._judged([graph], self.fault.pipeline)
        return replace(self.fault, graph=graph, verdict=verdict)

    def _cut(self, graph: Graph, features: Sequence[str]) -> Graph:
        """Cuts every use of each. If what is left does not run, tries each half of them."""
        library, draft = self._library, self._draft(graph)
        if not (held := code_features.features(graph, library).intersection(features)):
            return graph
        found = constructs(draft.tree, library.construct)
        uses = [node for each in held for node in found.get(each, ())]
        programs = draft.programs_without(uses) if uses else [draft.program]
        for rest in self._screened(circumstances.without(each, held) for each in programs):
            if held.isdisjoint(code_features.features(rest, library)):
                return rest
        names = sorted(held)
        for half in (names[: len(names) // 2], names[len(names) // 2 :]) if len(names) > 1 else ():
            graph = self._cut(graph, half)
        return graph

    def drop_calls(self, in_time: _InTime) -> None:
        """Finer changes of the plan wait until the code is short, and so cheaper to compile."""
        self._reducer().once(self._screened(each.program() for each in self._single_calls()))
        self._reducer(in_time).once(self._screened(islice(_fewer_steps(self._program), 2)))

    def drop_statements(self, in_time: _InTime) -> None:
        self._slice(in_time)
        for propose in _BOLD:
            self._edit(propose, in_time)

    def simplify(self, in_time: _InTime) -> None:
        """A statement that was needed may be free to go once another is simpler."""
        self._repeat(_fewer_steps, in_time)
        before = None
        while before != self.fault.graph and in_time():
            before = self.fault.graph
            for propose in _FINE:
                self._edit(propose, in_time)
            if self.fault.graph != before:
                self._tried = {each for each in self._tried if each[0] not in _BOLD}
                for propose in _BOLD:
                    self._edit(propose, in_time)
        self._retry(in_time)
        self._name_graph_breaks(in_time)
        self._repeat(lambda _: self._draft(self.fault.graph).without_inputs(), in_time)
        self._repeat(_fewer_steps, in_time)
        self._repeat(plainer_sources, in_time)
        self.fault = replace(self.fault, minimal=in_time())

    def _retry(self, in_time: _InTime) -> None:
        """Makes an edit again if it would remove a construct, as those name the fault."""

        def plainer(graph: Graph) -> Iterator[Graph]:
            named = set(filter(code_features.rarity, code_features.features(graph, self._library)))
            for propose in _FINE:
                for each in self._edited(self._draft(graph), propose, set()):
                    if not named <= code_features.features(each, self._library):
                        yield each

        while self._reducer(in_time).once(plainer(self.fault.graph)):
            self._edit(edits.fewer_statements, in_time)

    def _name_graph_breaks(self, in_time: _InTime) -> None:
        """A rare construct may be needed only since the compiler cannot trace it."""
        library = self._library

        def rare(graph: Graph) -> set[str]:
            return {x for x in code_features.features(graph, library) if code_features.is_rare([x])}

        for name in sorted(rare(self.fault.graph)) if library.graph_break else ():
            draft, before = self._draft(self.fault.graph), rare(self.fault.graph)
            uses = constructs(draft.tree, library.construct).get(name, [])
            graphs = self._screened(draft.programs_with(library.graph_break, uses))
            if self._reducer(in_time).once(each for each in graphs if rare(each) < before):
                self._tried.clear()
                for propose in (*_BOLD, *_FINE):
                    self._edit(propose, in_time)

    def tidy(self) -> None:
        """Keeps the names if the fault needs them, as that of a message may."""
        program = self._program
        called = {str(step.kwargs["before"]) for step in program.plan if "before" in step.kwargs}
        renamed = tidy.renumbered(program.code, lambda name: name in called or self._is_api(name))
        texts = (tidy.formatted(each) for each in (renamed, program.code))
        self._reducer().once(self._screened(program._replace(code=each) for each in texts))

    def _is_api(self, name: str) -> bool:
        return self._library.construct(f".{name}") is not None

    def _is_same(self, verdict: Verdict) -> bool:
        return same_fault_in_code(self.fault.verdict, verdict)

    def _slice(self, in_time: _InTime) -> None:
        """Drops all that the wrong value does not depend on in eager mode, for a single compile.

        A fault may need more, such as a graph break. Then the steps of the slice are bisected.
        """
        rehearsal, place = self._rehearsal(self.fault.graph), self.fault.verdict.place
        if self.fault.kind not in WRONG_OUTPUT or not rehearsal or place not in rehearsal.hashes:
            return
        steps, tried = [self.fault.graph], set[tuple[object, ...]]()

        def keeps_the_value(graph: Graph) -> bool:
            shown = (self._rehearsal(graph) or Rehearsal(0, {})).hashes.items()
            return (place.role, rehearsal.hashes[place]) in {(at.role, x) for at, x in shown}

        for propose in edits.fewer_results, edits.fewer_chunks, edits.fewer_statements:
            while in_time():
                candidates = self._edited(Draft(steps[-1].program(), {}), propose, tried)
                if (found := next(filter(keeps_the_value, candidates), None)) is None:
                    break
                steps.append(found)
        holds, fails, next_try = 0, len(steps), len(steps) - 1
        while next_try > holds and in_time():
            if self._reducer().once([steps[next_try]]):
                holds = next_try
            else:
                fails = next_try
            next_try = (holds + fails) // 2

    def _edit(self, propose: _Pass, in_time: _InTime) -> None:
        while self._reducer(in_time).once(
            self._edited(self._draft(self.fault.graph), propose, self._tried)
        ):
            pass

    def _repeat(self, propose: Callable[[Program], Iterable[Program]], in_time: _InTime) -> None:
        failed = self._tried_calls

        def candidates() -> Iterator[Graph]:
            """What failed in one program would most likely fail with other code too."""
            for graph in self._screened(propose(self._program)):
                change = repr([each._replace(code="") for each in (self._program, graph.program())])
                if change not in failed:
                    failed.add(change)
                    yield graph

        while self._reducer(in_time).once(candidates()):
            pass

    def _edited(
        self, draft: Draft, propose: _Pass, tried: set[tuple[object, ...]]
    ) -> Iterator[Graph]:
        """A graph for each new edit. One that failed in a larger program is not made again."""
        met = Counter[tuple[object, ...]]()
        for edit in propose(draft):
            key = (propose, *map(_first_line, (*edit, *edit.values())))
            met[key] += 1
            if (mark := (*key, met[key])) not in tried:
                tried.add(mark)
                graph = next(self._screened(draft.programs(edit)), None)
                yield from [graph] if graph is not None else []

    def _screened(self, programs: Iterable[Program]) -> Iterator[Graph]:
        for graph in passes.graphs_of(programs):
            rehearsal = self._rehearsal(graph)
            if rehearsal and (rehearsal.repeats or not self.repeats):
                yield graph

    def _rehearsal(self, graph: Graph) -> Rehearsal | None:
        if graph not in self._rehearsals:
            self._rehearsals[graph] = self._executor.rehearse(
                graph, self._lines, _REHEARSAL_SECONDS
            )
        return self._rehearsals[graph]

    def _draft(self, graph: Graph) -> Draft:
        if graph not in self._drafts:
            seen = self._executor.probe(graph, self._lines, self._seconds)
            self._drafts = {graph: Draft(graph.program(), seen)}
        return self._drafts[graph]


def _up_to_the_wrong_call(fault: Fault) -> Graph:
    """Later calls cannot matter, and each may cost a compile."""
    program, place = fault.graph.program(), fault.verdict.place
    if place is None or place.call >= len(program.plan):
        return fault.graph
    return Graph(program._replace(plan=program.plan[: place.call + 1]))


def _first_line(part: ast.AST | list[ast.stmt] | None) -> str:
    """A compound statement stays the same statement while its body shrinks."""
    node = part[0] if isinstance(part, list) and part else part
    return ast.unparse(node).strip().partition("\n")[0] if isinstance(node, ast.AST) else ""


def _fewer_steps(program: Program) -> Iterator[Program]:
    plan = program.plan
    if any(step.name == "backward" for step in plan):
        steps = (x._replace(name="forward") if x.name == "backward" else x for x in plan)
        yield program._replace(plan=tuple(steps))
    if len(plan) > 2:
        yield program._replace(plan=(plan[0], plan[-1]))
    yield from (each.program() for each in folding.plainer_sequences(program))


def _with_own_inputs(recorded: Program, program: Program) -> Program:
    """A recording has only the values of the first call's inputs, and no later calls."""
    inputs = [each for each in program.sources if each.role == "input"]
    tensors = [each for each in inputs if each.layout != SCALAR]
    if [each.type for each in tensors] != [x.type for x in recorded.sources if x.role == "input"]:
        return recorded
    plan = []
    for step in program.plan:
        options = {key: value for key, value in step.kwargs.items() if key != "before"}
        if "shapes" in options:
            shapes = zip(inputs, options["shapes"], strict=True)
            options["shapes"] = [shape for each, shape in shapes if each.layout != SCALAR]
        plan.append(step._replace(kwargs=options))
    sources = (*tensors, *recorded.sources[len(tensors) :])
    return recorded._replace(sources=sources, plan=tuple(plan))
