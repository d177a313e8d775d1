"""Runs that gather evidence about the cause of a reduced fault."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice

from neuri._core import Rules
from neuri.graph import Graph, passes
from neuri.graph.outcome import Outcome
from neuri.oracle import Verdict
from neuri.oracle.verdict import WRONG_RESULTS
from neuri.stages.stage import Pipeline
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault, symptom_of
from neuri.triage.known import KnownFault
from neuri.triage.lines import Line, Trace, shared_helper

# Each costs a compile.
_MOST_PARTS, _SIBLINGS = 12, 7
# A reduced call may be outside the rules. For this many siblings, an eager run then decides.
_TRIED_EAGERLY = 20
_PLAIN = "a plain call"  # The sibling that keeps only the operand, and not the other arguments.


class Experiments:
    def __init__(self, executor: RemoteExecutor, rules: Rules) -> None:
        self._executor = executor
        self._library = executor.library
        self._rules = rules
        self._traces: dict[tuple[int, Pipeline], Trace] = {}
        self._passing: set[Line] = set()  # Lines that some case has run, and been right.
        self._siblings_verdicts: dict[tuple[int, Pipeline | None], dict[str, Verdict]] = {}

    def mending_parts(self, fault: Fault) -> frozenset[str]:
        """The parts of the compiler without any one of which the result is right."""
        if fault.pipeline is None or fault.kind not in WRONG_RESULTS or fault.verdict.blame:
            return frozenset()
        case = fault.target, fault.pipeline, fault.graph
        limit, left = self._limit(fault), _MOST_PARTS
        for group in self._executor.parts(fault.graph, fault.pipeline):
            if len(group) > left:
                break
            left -= len(group)
            verdicts = self._executor.judge_without(*case, group, limit)
            if mended := [
                x for x, verdict in zip(group, verdicts, strict=True) if _passes(verdict)
            ]:
                return frozenset(mended)
        return frozenset()

    def shows_in(self, fault: Fault, graph: Graph, variant: str) -> bool:
        """Whether a graph's result is wrong in a variant of the fault's stage."""
        assert fault.pipeline is not None
        limit, pipeline = self._limit(fault), fault.pipeline._replace(variant=variant)
        if variant not in self._executor.variants(fault.target, graph, limit):
            return False
        [verdict] = self._executor.judge(fault.target, pipeline, [graph], limit)
        return verdict.fault and verdict.kind in WRONG_RESULTS

    def need_their_aliases(self, fault: Fault, graphs: Sequence[Graph]) -> bool:
        """Whether these graphs of one call are right under their operators' usual names."""
        renamed: list[Graph] = []
        for program in (each.program() for each in graphs):
            usual = program.nodes[0]._replace(
                api=self._library.plain_spelling(program.nodes[0].api)
            )
            renamed += passes.with_stand_ins(program, 0, [usual])
        if fault.pipeline is None or len(renamed) < len(graphs):
            return False
        verdicts = self._executor.judge(fault.target, fault.pipeline, renamed, self._limit(fault))
        return all(map(_passes, verdicts))

    def traces(self, fault: Fault, known: KnownFault) -> tuple[Trace, Trace]:
        """The compiler's lines that each runs. They are empty for a native compiler."""
        if fault.pipeline is None:
            return {}, {}
        theirs = fault.pipeline._replace(variant=known.variant or fault.variant)
        ours = self._trace(fault, fault.graph, fault.pipeline)
        return ours, self._trace(fault, Graph.parse(known.graph), theirs) if ours else {}

    def shared_helper(self, fault: Fault, known: KnownFault) -> str | None:
        """A function that both run, and that other operators with the same arguments do not."""
        traces = self.traces(fault, known)
        controls: list[Verdict] = []
        for graph in fault.graph, Graph.parse(known.graph):
            if shared_helper(*traces, self._passing):
                controls += self._try_siblings(fault, graph).values()
        # Without a case that passes, all of the compiler would seem to be a helper.
        return shared_helper(*traces, self._passing) if any(map(_passes, controls)) else None

    def crosses(self, fault: Fault, known: KnownFault) -> bool:
        """Whether the known fault's operator goes wrong on this fault's arguments too."""
        program, theirs = fault.graph.program(), Graph.parse(known.graph)
        if fault.pipeline is None or not (program.nodes and len(theirs)):
            return False
        index, limit = self._blamed_node(fault.graph), self._limit(fault)
        node, other = program.nodes[index], theirs.program().nodes[self._blamed_node(theirs)]
        if node.layer or other.layer:
            return False
        node = node._replace(api=other.api, outputs=(None,) * len(node.outputs))
        graphs = [x for x in passes.with_stand_ins(program, index, [node]) if self._runs(x, limit)]
        if not graphs:
            return False
        verdicts = self._executor.judge(fault.target, fault.pipeline, graphs, limit)
        return any(x.fault and symptom_of(x) == symptom_of(fault.verdict) for x in verdicts)

    def _blamed_node(self, graph: Graph) -> int:
        """The last unusual one."""
        return max(range(len(graph)), key=lambda i: (not self._library.family(graph.apis[i]), i))

    def siblings(self, fault: Fault) -> tuple[set[str], set[str]]:
        """The other operators that fail alike on the fault's arguments, and those that pass."""
        verdicts = self._try_siblings(fault, fault.graph).items()
        symptom = symptom_of(fault.verdict)
        failing = {name for name, each in verdicts if each.fault and symptom_of(each) == symptom}
        passing = {name for name, each in verdicts if _passes(each)}
        return failing - {_PLAIN}, passing - {_PLAIN}

    def _trace(self, fault: Fault, graph: Graph, pipeline: Pipeline) -> Trace:
        key = graph.digest, pipeline
        if key not in self._traces:
            [(verdict, trace)] = self._executor.traced(
                fault.target, pipeline, [graph], self._limit(fault)
            )
            self._traces[key] = trace if verdict.fault else {}
        return self._traces[key]

    def _try_siblings(self, fault: Fault, graph: Graph) -> dict[str, Verdict]:
        key, limit = (graph.digest, fault.pipeline), self._limit(fault)
        if key not in self._siblings_verdicts:
            by_operator = self._siblings(graph, limit)
            siblings = list(by_operator.values())
            if fault.pipeline:
                runs = self._executor.traced(fault.target, fault.pipeline, siblings, limit)
            else:
                runs = [(self._executor.plain(each, limit), {}) for each in siblings]
            self._passing.update(*(trace for verdict, trace in runs if _passes(verdict)))
            self._siblings_verdicts[key] = {
                name: verdict for name, (verdict, _) in zip(by_operator, runs, strict=True)
            }
        return self._siblings_verdicts[key]

    def _siblings(self, graph: Graph, limit: float) -> dict[str, Graph]:
        """The graph with other operators in the place of its last unusual one.

        Those with like names come first, as they share the most code with it.
        """
        program, library = graph.program(), self._library
        if not program.nodes:
            return {}
        index = self._blamed_node(graph)
        node = program.nodes[index]
        node = node._replace(outputs=(None,) * len(node.outputs))
        apis = sorted(self._apis, key=lambda api: -SequenceMatcher(None, api, node.api).ratio())
        others = passes.with_stand_ins(program, index, (node._replace(api=api) for api in apis))
        plain = passes.with_stand_ins(program, index, islice(library.stand_ins(node), 1))
        siblings, own = dict(zip([_PLAIN], plain, strict=False)), library.operator(node.api)
        for place, other in enumerate(others):
            if (operator := library.operator(other.apis[index])) == own or operator in siblings:
                continue
            is_valid = self._rules.predict(other)[index].verdict == "accepted"
            if is_valid or (place < _TRIED_EAGERLY and self._runs(other, limit)):
                siblings[operator] = other
                if len(siblings) == _SIBLINGS:
                    break
        return siblings

    def _runs(self, graph: Graph, limit: float) -> bool:
        """In a process of its own, as a call that no rule accepts may corrupt memory."""
        return self._executor.plain(graph, min(limit, 1)).outcome is Outcome.VALID

    @cached_property
    def _apis(self) -> list[str]:
        apis = {self._rules[index].api for index in range(len(self._rules))}
        return sorted(api for api in apis if self._library.allows(api))

    def _limit(self, fault: Fault) -> float:
        return self._library.targets[fault.target].time_limit


def _passes(verdict: Verdict) -> bool:
    return verdict.outcome is Outcome.VALID and verdict.tested
