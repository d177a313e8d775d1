"""Makes a fault's graph as small, and its settings as plain, as they can be."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from neuri._core import Rules, simpler
from neuri.graph import Graph, folding, passes, slices
from neuri.graph.cut import Snapshot
from neuri.graph.program import Call, Node, Program
from neuri.graph.reducer import Reducer
from neuri.graph.uses import inputs_of, producers, tensor_types
from neuri.libraries.common import control, plan, steps
from neuri.oracle import Verdict
from neuri.oracle.deaths import is_excused
from neuri.oracle.traits import apply_traits
from neuri.oracle.verdict import DEATHS, STUCK, WRONG_RESULTS
from neuri.stages.observation import Phase, Role
from neuri.stages.stage import Pipeline
from neuri.triage.as_if import alternatives
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault, symptom_of
from neuri.triage.identity import same_fault
from neuri.triage.needs import needs_of
from neuri.triage.savings import Savings
from neuri.triage.thresholds import shrink_extents
from neuri.triage.writes import WRITE, is_of_writes

# Most faults need only one node, so this many are first tried alone, the unusual ones first.
_TRIED_ALONE = 12
# In a reduced graph of at most this many nodes, the earlier ones are checked without the later.
_MOST_UPSTREAM = 4
# A batch shares about a second of building, and wastes the compiles that follow a success. So its
# size is adjusted until it takes this many CPU seconds.
_BATCH_SECONDS = 2.0
_LEAST_LIMIT = 8.0  # CPU seconds. It leaves room for a C++ build, and for a first use of a stage.
_CHEAP_SECONDS = 0.02  # If a try costs no more, every simpler graph gets one.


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
        self._has_tried_parts = False
        self._slowest_try: float | None = None  # In CPU seconds.
        most = self._target.tuning.reduction_batch
        is_forward = all(step.name == "forward" for step in self._program.plan)
        self._batch_size = most if is_forward else min(most, 2)

    def repeat(self) -> bool:
        """Whether the graph fails, in any way, in the fault's pipeline. That becomes the fault."""
        [verdict] = self._judged([self.fault.graph], self.fault.pipeline)
        self.fault = replace(self.fault, verdict=verdict)
        return verdict.fault

    def try_small_parts(self, in_time: Callable[[], bool]) -> bool:
        """Moves to one or two nodes that give a wrong result. A large graph is slow to compile."""
        suspected = self.fault.verdict

        def is_alike(verdict: Verdict) -> bool:
            if suspected.place is None:  # A stored suspect may be a wrong gradient, too.
                return verdict.fault and verdict.kind is suspected.kind
            return same_fault(suspected, verdict)

        before = self.fault
        if len(self._program.plan) > 1:  # A part gets the values of the first step.
            self._reducer(is_same=is_alike).once(self._single_calls())
        self._reducer(in_time, is_same=is_alike).once(self._small_parts())
        self._has_tried_parts = True
        return self.fault is not before

    def find_first_stage(self, thoroughly: bool = True) -> None:
        """Earlier stages are also cheaper, so the rest of the reduction runs in that one.

        Unless `thoroughly`, a stage that is right is taken to show that those before it are.
        """
        if (last := self.fault.pipeline) is None or self._target.eager:
            return
        stages = self._target.stages[: self._target.stages.index(last.stage) + 1]
        for variant in dict.fromkeys([self._target.variants[0], last.variant]):
            pipelines = [Pipeline(stage, variant) for stage in stages]
            pipelines = [each for each in pipelines if each != last]
            may_show = pipelines and (thoroughly or self._shows_in(pipelines[-1]))
            if may_show and any(map(self._shows_in, pipelines)):
                return

    def _shows_in(self, pipeline: Pipeline) -> bool:
        return self._reducer(pipeline=pipeline).once([self.fault.graph]) is not None

    def drop_calls(self, in_time: Callable[[], bool]) -> None:
        """Leaves one plain call if that is enough, and else the steps that the fault needs."""
        self._reducer().once(self._single_calls())
        self._reducer(in_time).repeat(lambda graph: folding.plainer_sequences(graph.program()))

    def drop_nodes(self, in_time: Callable[[], bool]) -> None:
        if len(self.fault.graph) > 2 and not self._has_tried_parts:
            self._reducer(in_time).once(self._small_parts())
        self._reducer().once(self._plainer_plans())
        self._judge_ahead()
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
        # Otherwise nothing but the operator is left to be the cause.
        may_replace = len(self.fault.graph) > 1 or needs_of(self._program, False).general
        for index in reversed(range(len(self.fault.graph))):
            if may_replace:
                self._reducer(in_time).once(self._stand_ins(index, False, self.fault.graph))
            self._reducer(in_time).repeat(partial(self._stand_ins, index, True))
        if may_replace and is_of_writes(self._program, self._library):
            self._replace_views_and_writes(in_time)

    def _stand_ins(self, index: int, same_layer: bool, graph: Graph) -> Iterator[Graph]:
        """With `same_layer`, those that only lack some of a layer's keywords; else the others."""
        program = graph.program()
        node = program.nodes[index]

        def only_lacks_keywords(other: Node) -> bool:
            if not (node.layer and other.layer and other.api == node.api):
                return False
            return other.layer.kwargs.keys() < node.layer.kwargs.keys()

        stand_ins = self._library.stand_ins(node)
        chosen = (each for each in stand_ins if only_lacks_keywords(each) == same_layer)
        return passes.with_stand_ins(program, index, chosen)

    def _replace_views_and_writes(self, in_time: Callable[[], bool]) -> None:
        """Leaves only the kinds that the fault needs. A plainer write may free other nodes."""
        before, library = self.fault.graph, self._library
        for index in reversed(range(len(before))):
            node = self._program.nodes[index]
            plainest = library.plainest_alike(node)
            if plainest and library.operator(plainest.api) != library.operator(node.api):
                self._reducer(in_time).once(passes.with_stand_ins(self._program, index, [plainest]))
        if self.fault.graph != before:
            self._reducer(in_time).repeat(self._fewer_nodes, resume=True)

    def simplify(self, in_time: Callable[[], bool]) -> None:
        """Literals go even if the time is up."""
        self._reducer().once(passes.without_literals(self._program))
        if element := self.fault.verdict.element:
            self._reducer().once(passes.with_one_element(self._program, element))
        if self.fault.pipeline:  # An eager crash may be that of a call that no longer fits.
            self._reducer(in_time).once(passes.with_small_extents(self._program))
            shrink_extents(self._reducer(in_time), self._rules)
            self._reducer().once(self._single_calls())  # Its values may be few enough to list now.
        for index in range(len(self._program.sources)):
            self._reducer().once(passes.with_one_extreme(self._program, index))
        explained = self.fault
        self._reducer(in_time).repeat(self._worthwhile(), resume=True)
        if self.fault is not explained:
            self.find_overlooked_argument()
        # A graph that is one argument from a right one says more than a slightly smaller one.
        if explained.as_if and not self.fault.as_if:
            self.fault = explained
        else:
            self.fault = replace(self.fault, minimal=in_time())

    def _worthwhile(self) -> Callable[[Graph], Iterable[Graph]]:
        def propose(graph: Graph) -> list[Graph]:
            return simpler(graph, self._rules)

        if self.fault.pipeline is None or self._target.tuning.usual_seconds <= _CHEAP_SECONDS:
            return propose
        return partial(Savings(propose).candidates, self._rejected[self.fault.pipeline])

    def without(self, nodes: Collection[int]) -> Graph | None:
        """The graph with the real results of these nodes as inputs, if any node is left."""
        rest = [index for index in range(len(self.fault.graph)) if index not in nodes]
        return next(passes.parts(self._program, [rest], self._snapshots()), None) if rest else None

    def find_overlooked_argument(self) -> None:
        """Only a fusion needs this: the fault of one node is told apart by its operator."""
        self.fault = fault = replace(self.fault, as_if=None)
        is_compiled = self._target.is_compiler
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

    def _small_parts(self) -> Iterator[Graph]:
        """Single nodes, and then pairs of which one reads the other. Each kind is tried once."""
        program, family = self._program, self._library.family
        apis, maker = self.fault.graph.apis, producers(program)
        order = sorted(range(len(apis)), key=lambda i: (bool(family(apis[i])), apis.count(apis[i])))
        if blame := self.fault.verdict.blame:
            order.sort(key=lambda index: index != blame.node)
        elif WRITE in map(family, apis):  # Such a fault seldom needs fewer than a view and a write.
            unusual = [(index,) for index in order if not family(apis[index])]
            return passes.parts(program, unusual[:_TRIED_ALONE], self._snapshots())
        elif sliced := self._slice_of_result():
            order = [index for index in order if index in sliced]
        reads = ((maker[tensor], i) for i in order for tensor in inputs_of(program.nodes[i]))
        pairs = [(first, second) for first, second in reads if first is not None]
        choices: list[Sequence[int]] = []
        for group in [(index,) for index in order], pairs:
            distinct: dict[tuple[str, ...], Sequence[int]] = {}
            for nodes in group:
                distinct.setdefault(tuple(apis[index] for index in nodes), nodes)
            choices += list(distinct.values())[:_TRIED_ALONE]
        return passes.parts(program, choices, self._snapshots())

    def _slice_of_result(self) -> set[int]:
        """The nodes that compute the wrong output. Empty for any other symptom."""
        program, place = self._program, self.fault.verdict.place
        if place and place.role is Role.OUTPUT and place.number < len(program.returns):
            return slices.ancestors(program, program.returns[place.number])
        return set()

    def _single_calls(self) -> Iterator[Graph]:
        place, calls = self.fault.verdict.place, plan.calls(self._program)
        failing = calls[place.call].step if place and place.call < len(calls) else None
        return folding.single_calls(self._program, steps.step_sources, failing)

    def _plainer_plans(self) -> Iterator[Graph]:
        needs_backward = symptom_of(self.fault.verdict) == "wrong-gradient"
        for graph in passes.plainer_plans(self._program):
            if not needs_backward or graph.program().plan != (Call("forward"),):
                yield graph
        # A layer's state may go wrong from one call to the next, without any training.
        blame, place = self.fault.verdict.blame, self.fault.verdict.place
        if blame and blame.phase is Phase.FORWARD and place and place.call:
            calls = (Call("forward"),) * (place.call + 1)
            yield from passes.graphs_of([self._program._replace(plan=calls)])

    def _judge_ahead(self) -> None:
        """Judges in one batch what the next few passes will ask about a graph of two nodes."""
        graph, program = self.fault.graph, self._program
        if len(graph) == 2 and self._size_of_batch(self.fault.pipeline) > 2:
            graphs = [*self._without_a_chunk(1, graph), *self._fewer_nodes(graph)]
            graphs += passes.parts(program, [[0]])
            for index, node in enumerate(program.nodes):
                graphs += passes.with_stand_ins(program, index, self._library.stand_ins(node))
            self._judged(list(filter(self._is_allowed, graphs)), self.fault.pipeline)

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
        self,
        in_time: Callable[[], bool] = lambda: True,
        pipeline: Pipeline | None = None,
        is_same: Callable[[Verdict], bool] | None = None,
    ) -> Reducer:
        """One that keeps `self.fault` up to date. It judges in the fault's pipeline, by default."""
        pipeline = pipeline or self.fault.pipeline

        def show_the_fault(graphs: list[Graph]) -> list[bool]:
            allowed = [each for each in graphs if self._is_allowed(each)]
            verdicts = dict(zip(allowed, self._judged(allowed, pipeline), strict=True))
            reducer.batch_size = self._size_of_batch(pipeline)
            holds = is_same or self._is_same
            return [x in verdicts and holds(verdicts[x]) and not self._empties(x) for x in graphs]

        def adopt(graph: Graph) -> Graph:
            verdict = self._verdicts[graph.digest, pipeline]
            typed = self._executor.typed(graph, self._seconds) if pipeline and len(graph) else None
            self.fault = replace(
                self.fault, graph=typed or graph, pipeline=pipeline, verdict=verdict
            )
            return self.fault.graph

        size, rejected = self._size_of_batch(pipeline), self._rejected[pipeline]
        reducer = Reducer(
            self.fault.graph, show_the_fault, adopt, size, in_time=in_time, rejected=rejected
        )
        return reducer

    def _is_same(self, verdict: Verdict) -> bool:
        return same_fault(self.fault.verdict, verdict)

    def _empties(self, graph: Graph) -> bool:
        """Whether it brings an empty tensor into a vote, whose reduced form is the one reported."""

        def has_empty(graph: Graph) -> bool:
            return any(kind and 0 in kind.shape for kind in tensor_types(graph.program()))

        if not self._target.panels or has_empty(self.fault.graph):
            return False
        return has_empty(self._executor.typed(graph, self._seconds) or graph)

    def _size_of_batch(self, pipeline: Pipeline | None) -> int:
        """Only a target's last stage has a cost that a batch can share."""
        is_last = pipeline is not None and pipeline.stage == self._target.stages[-1]
        return self._batch_size if is_last else 1

    def _is_allowed(self, graph: Graph) -> bool:
        """Reduction must not bring in a huge argument, or make an eager crash's calls invalid."""
        if is_excused(self.fault.verdict, graph):
            return False
        return self.fault.pipeline is not None or all(
            holds(graph, self._rules) or not holds(self.fault.graph, self._rules)
            for holds in (is_accepted, _has_accepted_calls)
        )

    def _limit_of_tries(self, count: int) -> float:
        """A simpler graph may hang where the fault's does not, and so must not get as long."""
        if self._slowest_try is None or self.fault.kind in STUCK:
            return self._seconds
        return min(self._seconds, _LEAST_LIMIT + 2 * count * self._slowest_try)

    def _judged(self, graphs: list[Graph], pipeline: Pipeline | None) -> list[Verdict]:
        unique = {each.digest: each for each in graphs}.values()
        new = [each for each in unique if (each.digest, pipeline) not in self._verdicts]
        if pipeline and new:
            start = self._executor.cpu_seconds()
            limit = self._limit_of_tries(len(new))
            verdicts = self._executor.judge(self.fault.target, pipeline, new, limit, is_try=True)
            if not any(each.kind in DEATHS for each in verdicts):
                each_took = (self._executor.cpu_seconds() - start) / len(new)
                self._slowest_try = max(self._slowest_try or 0, each_took)
            if len(new) >= self._batch_size and pipeline.stage == self._target.stages[-1]:
                seconds = max(self._executor.cpu_seconds() - start, _BATCH_SECONDS / 100)
                affordable = max(round(len(new) * _BATCH_SECONDS / seconds), 2)
                if not any(each.fault for each in verdicts):  # More misses are likely to follow.
                    affordable = max(affordable, 2 * len(new))
                self._batch_size = min(affordable, self._target.tuning.reduction_batch)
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
