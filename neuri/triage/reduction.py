"""Makes a fault's graph as small, and its settings as plain, as they can be."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from neuri._core import Rules, simpler
from neuri.graph import Graph, passes
from neuri.graph.cut import Snapshot
from neuri.graph.program import Call, Program
from neuri.graph.reducer import Reducer
from neuri.libraries.common import control
from neuri.oracle import Verdict
from neuri.oracle.deaths import is_excused
from neuri.oracle.traits import apply_traits
from neuri.oracle.verdict import DEATHS, WRONG_RESULTS
from neuri.stages.stage import Pipeline
from neuri.triage.as_if import alternatives
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault
from neuri.triage.identity import same_fault

# Most faults need only one node, so this many are first tried alone, the unusual ones first.
_TRIED_ALONE = 12
# In a reduced graph of at most this many nodes, the earlier ones are checked without the later.
_MOST_UPSTREAM = 4


class Reduction:
    """Runs the reducer's passes on a fault, with the predicate that it is still the same fault."""

    def __init__(
        self, executor: RemoteExecutor, rules: Rules, fault: Fault, seconds: float
    ) -> None:
        self.fault = fault  # Its simplest form so far.
        self._executor = executor
        self._library = executor.library
        self._rules = rules
        self._seconds = seconds  # For one try.
        self._target = self._library.targets[fault.target]
        self._verdicts: dict[tuple[int, Pipeline | None], Verdict] = {}  # By a graph's digest.
        self._rejected: dict[Pipeline | None, set[int]] = defaultdict(set)

    def find_first_stage(self) -> None:
        """Earlier stages are also cheaper, so the rest of the reduction runs in that one."""
        if (last := self.fault.pipeline) is None or self._target.eager:
            return
        stages = self._target.stages
        for variant in dict.fromkeys([self._target.variants[0], last.variant]):
            for stage in stages[: stages.index(last.stage) + 1]:
                pipeline = Pipeline(stage, variant)
                if pipeline == last:
                    return
                if self._reducer(pipeline=pipeline).once([self.fault.graph]) is not None:
                    return

    def drop_nodes(self, in_time: Callable[[], bool]) -> None:
        self._reducer(in_time).once(self._single_nodes())
        self._reducer().once(passes.plainer_plans(self._program))
        reducer = self._reducer(in_time)
        if self.fault.as_if:  # A cut breaks a rewrite's pattern, where leaving a node out may not.
            reducer.repeat(self._fewer_nodes, resume=True)
        size = len(self.fault.graph)
        while size > 1:
            size = (min(size, len(self.fault.graph)) + 1) // 2
            reducer.repeat(partial(self._without_a_chunk, size))
        reducer.repeat(self._fewer_nodes, resume=True)

    def move_upstream(self) -> bool:
        """A node may fail only because an earlier one has already gone wrong, in another way."""
        count, pipeline = len(self.fault.graph), self.fault.pipeline
        if pipeline is None or count > _MOST_UPSTREAM:
            return False
        for head in passes.parts(self._program, map(range, range(count))):
            [verdict] = self._judged([head], pipeline)
            verdict = apply_traits(verdict, head, self._rules, self._library.audited_traits)
            if verdict.fault and verdict.kind not in DEATHS:
                self.fault = replace(self.fault, graph=head, verdict=verdict)
                self._rejected.clear()
                return True
        return False

    def replace_operators(self, in_time: Callable[[], bool]) -> None:
        """Leaves only the unusual operators that the fault needs, as those name its cause."""
        for index in reversed(range(len(self.fault.graph))):
            stand_ins = self._library.stand_ins(self._program.nodes[index])
            self._reducer(in_time).once(passes.with_stand_ins(self._program, index, stand_ins))

    def simplify(self, in_time: Callable[[], bool]) -> None:
        """Literals go even if the time is up."""
        self._reducer().once(passes.without_literals(self._program))
        for index in range(len(self._program.sources)):
            self._reducer().once(passes.with_one_extreme(self._program, index))
        explained = self.fault
        self._reducer(in_time).repeat(lambda graph: simpler(graph, self._rules), resume=True)
        if self.fault is not explained:
            self.find_overlooked_argument()
        # A graph that is one argument from a right one says more than a slightly smaller one.
        if explained.as_if and not self.fault.as_if:
            self.fault = explained

    def find_overlooked_argument(self) -> None:
        """Only a fusion needs this: the fault of one node is told apart by its operator."""
        self.fault = fault = replace(self.fault, as_if=None)
        is_compiled = not (self._target.eager or self._target.panels)
        is_fusion = is_compiled and fault.kind in WRONG_RESULTS and len(fault.graph) > 1
        # With a write, an argument that merely makes a call copy would seem to be the cause.
        is_fusion &= "write" not in map(self._library.family, fault.graph.apis)
        others = list(alternatives(fault.graph, self._rules)) if is_fusion else []
        if fault.pipeline and others:
            graphs = [graph for _, graph in others]
            number = self._executor.imitated(fault.graph, fault.pipeline, graphs, self._seconds)
            self.fault = replace(fault, as_if=None if number is None else others[number][0])

    @property
    def _program(self) -> Program:
        return self.fault.graph.program()

    def _single_nodes(self) -> Iterator[Graph]:
        apis, family = [node.api for node in self._program.nodes], self._library.family
        if len(apis) < 2:
            return iter(())
        order = sorted(range(len(apis)), key=lambda i: (bool(family(apis[i])), apis.count(apis[i])))
        if blame := self.fault.verdict.blame:
            order.sort(key=lambda index: index != blame.node)
        return passes.parts(self._program, ([i] for i in order[:_TRIED_ALONE]), self._snapshots())

    def _without_a_chunk(self, size: int, graph: Graph) -> Iterator[Graph]:
        if len(graph) > 1:
            yield from passes.without_a_chunk(graph.program(), size, self._snapshots())

    def _fewer_nodes(self, graph: Graph) -> list[Graph]:
        return [each for each in simpler(graph, self._rules) if len(each) < len(graph)]

    def _snapshots(self) -> Sequence[Snapshot | None]:
        """Of all but the last node, which nothing reads, and which may be the one that crashes."""
        program = self._program
        head = program._replace(nodes=program.nodes[:-1], returns=(0,), plan=(Call("forward"),))
        graphs = list(passes.graphs_of([head]))
        return self._executor.intermediates(graphs[0], self._seconds) if graphs else []

    def _reducer(
        self, in_time: Callable[[], bool] = lambda: True, pipeline: Pipeline | None = None
    ) -> Reducer:
        """One that keeps `self.fault` up to date. It judges in the fault's pipeline, by default."""
        pipeline = pipeline or self.fault.pipeline

        def show_the_fault(graphs: list[Graph]) -> list[bool]:
            allowed = [each for each in graphs if self._is_allowed(each)]
            verdicts = dict(zip(allowed, self._judged(allowed, pipeline), strict=True))
            return [g in verdicts and same_fault(self.fault.verdict, verdicts[g]) for g in graphs]

        def adopt(graph: Graph) -> Graph:
            verdict = self._verdicts[graph.digest, pipeline]
            typed = self._executor.typed(graph, self._seconds) if pipeline else None
            self.fault = replace(
                self.fault, graph=typed or graph, pipeline=pipeline, verdict=verdict
            )
            return self.fault.graph

        # Only a target's last stage has a cost that a batch can share.
        is_last = pipeline is not None and pipeline.stage == self._target.stages[-1]
        size = self._target.tuning.reduction_batch if is_last else 1
        rejected = self._rejected[pipeline]
        return Reducer(
            self.fault.graph, show_the_fault, adopt, size, in_time=in_time, rejected=rejected
        )

    def _is_allowed(self, graph: Graph) -> bool:
        """Reduction must not bring in a huge argument, or make an eager crash's calls invalid."""
        if is_excused(self.fault.verdict, graph):
            return False
        return self.fault.pipeline is not None or all(
            holds(graph, self._rules) or not holds(self.fault.graph, self._rules)
            for holds in (is_accepted, _has_accepted_calls)
        )

    def _judged(self, graphs: list[Graph], pipeline: Pipeline | None) -> list[Verdict]:
        new = [each for each in graphs if (each.digest, pipeline) not in self._verdicts]
        if pipeline and new:
            verdicts = self._executor.judge(self.fault.target, pipeline, new, self._seconds)
        else:
            verdicts = [self._executor.plain(each, self._seconds) for each in new]
        for graph, verdict in zip(new, verdicts, strict=True):
            self._verdicts[graph.digest, pipeline] = verdict
        return [self._verdicts[each.digest, pipeline] for each in graphs]


def is_accepted(graph: Graph, rules: Rules) -> bool:
    """Whether the rules call it valid. They cover dense tensors, and no mode but control flow."""
    program = graph.program()
    dense = not any(source.layout for source in program.sources)
    dense &= all(mode.name in control.NAMES for mode in program.modes)
    return dense and _has_accepted_calls(graph, rules)


def _has_accepted_calls(graph: Graph, rules: Rules) -> bool:
    return all(each.verdict == "accepted" for each in rules.predict(graph))
