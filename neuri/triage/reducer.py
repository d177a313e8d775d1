"""Makes a fault's graph as small, and its settings as plain, as they can be."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from neuri._core import Rules, simpler
from neuri.errors import FormatError
from neuri.graph import Graph
from neuri.graph.program import Call, Program
from neuri.libraries.common import control, dtypes
from neuri.oracle import Verdict
from neuri.oracle.deaths import is_excused
from neuri.oracle.traits import apply_traits
from neuri.oracle.verdict import DEATHS, WRONG_RESULTS
from neuri.stages.target import Pipeline, Snapshot
from neuri.triage import cut
from neuri.triage.as_if import alternatives
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault
from neuri.triage.signature import same_fault

# Most faults need only one node, so this many are first tried alone, the unusual ones first.
_TRIED_ALONE = 12
# With more nodes than this, a batch wastes more on the graphs after a success than it shares.
_BATCH_NODES = 16
# Each beginning of a reduced graph is tried alone, up to this size.
_MOST_UPSTREAM = 4


class Reducer:
    """Holds the simplest form of a fault seen so far. Every step keeps it the same fault."""

    def __init__(
        self, executor: RemoteExecutor, rules: Rules, fault: Fault, seconds: float
    ) -> None:
        self.fault = fault
        self._executor = executor
        self._rules = rules
        self._seconds = seconds  # For one try.
        self._target = executor.library.targets[fault.target]
        self._tried: set[tuple[int, Pipeline | None]] = set()
        self._passed: set[tuple[int, Pipeline | None]] = set()  # Those with no fault of any kind.

    def find_first_stage(self) -> None:
        """Earlier stages are also cheaper, so the rest of the reduction runs in that one."""
        if (pipeline := self.fault.pipeline) is None or self._target.eager:
            return
        stages = self._target.stages
        for variant in dict.fromkeys([self._target.variants[0], pipeline.variant]):
            for stage in stages[: stages.index(pipeline.stage) + 1]:
                if Pipeline(stage, variant) == pipeline:
                    return
                if self._first([self.fault.graph], Pipeline(stage, variant)) is not None:
                    return

    def drop_nodes(self, in_time: Callable[[], bool]) -> None:
        self._first(self._single_nodes(), nodes=1, in_time=in_time)
        self._first(self._plainer_plans())
        if self.fault.as_if:  # A cut breaks a rewrite's pattern, where leaving a node out may not.
            self._descend(lambda graph: len(graph) < len(self.fault.graph), in_time)
        chunk = len(self.fault.graph)
        while chunk > 1 and in_time():
            chunk = (min(chunk, len(self.fault.graph)) + 1) // 2
            while len(self.fault.graph) > 1 and in_time() and self._drop_a_chunk(chunk):
                pass
        self._descend(lambda graph: len(graph) < len(self.fault.graph), in_time)

    def move_upstream(self) -> bool:
        """A node may fail only because an earlier one has already gone wrong, in another way."""
        program, pipeline = self.fault.graph.program(), self.fault.pipeline
        if pipeline is None or len(program.nodes) > _MOST_UPSTREAM:
            return False
        heads = (cut.keep(program, range(stop), []) for stop in range(1, len(program.nodes)))
        for head in _graphs(heads):
            if (head.digest, pipeline) in self._passed:
                continue
            [verdict] = self._verdicts([head], pipeline)
            verdict = apply_traits(
                verdict, head, self._rules, self._executor.library.audited_traits
            )
            if verdict.fault and verdict.kind not in DEATHS:
                self.fault = replace(self.fault, graph=head, verdict=verdict)
                self._tried.clear()
                return True
        return False

    def replace_operators(self, in_time: Callable[[], bool]) -> None:
        """Leaves only the unusual operators that the fault needs, as those name its cause."""
        for index in reversed(range(len(self.fault.graph))):
            program = self.fault.graph.program()
            nodes = program.nodes
            programs = (
                program._replace(nodes=(*nodes[:index], other, *nodes[index + 1 :]))
                for other in self._executor.library.stand_ins(nodes[index])
            )
            tidied = (cut.keep(each, range(len(nodes)), []) for each in programs)
            self._first(_graphs(tidied), in_time=in_time)

    def simplify(self, in_time: Callable[[], bool]) -> None:
        self._first(self._without_literals())
        for index in range(len(self.fault.graph.program().sources)):
            self._first(self._with_one_extreme(index))
        explained = self.fault
        self._descend(lambda _: True, in_time)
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
        is_fusion &= "write" not in map(self._executor.library.family, fault.graph.apis)
        if (
            fault.pipeline
            and is_fusion
            and (others := list(alternatives(fault.graph, self._rules)))
        ):
            graphs = [graph for _, graph in others]
            number = self._executor.imitated(fault.graph, fault.pipeline, graphs, self._seconds)
            self.fault = replace(fault, as_if=None if number is None else others[number][0])

    def _without_literals(self) -> Iterator[Graph]:
        """All at once and whatever the time, since they are what makes a script hard to read."""
        program = self.fault.graph.program()
        for integers_too in True, False:  # The second try is for integers that are indices.
            sources = tuple(
                each._replace(recipe=Call("normal", (), {"seed": seed}))
                if each.recipe.name == "literal"
                and (integers_too or dtypes.differentiable(each.type.dtype))
                else each
                for seed, each in enumerate(program.sources)
            )
            if sources != program.sources:
                dense = tuple(each._replace(strides=None, offset=0) for each in sources)
                yield from _graphs(program._replace(sources=each) for each in (dense, sources))

    def _with_one_extreme(self, index: int) -> Iterator[Graph]:
        """A literal may be needed for one value alone, and unlike `full` it cannot shrink."""
        program = self.fault.graph.program()
        sources, recipe = list(program.sources), program.sources[index].recipe
        if recipe.name == "literal" and recipe.args and "complex" not in sources[index].type.dtype:
            nan = [math.nan] * any(map(math.isnan, recipe.args))
            for value in (min(recipe.args), max(recipe.args), *nan):
                sources[index] = sources[index]._replace(recipe=Call("full", (value,)))
                yield from _graphs([program._replace(sources=tuple(sources))])

    def _plainer_plans(self) -> Iterator[Graph]:
        program = self.fault.graph.program()
        if program.modes:
            yield Graph(program._replace(modes=()))
        names = ["forward", *["backward"] * any(s.name != "forward" for s in program.plan)]
        for name in names:
            if program.plan != (Call(name),):
                yield Graph(program._replace(plan=(Call(name),)))

    def _single_nodes(self) -> Iterator[Graph]:
        program, family = self.fault.graph.program(), self._executor.library.family
        if len(program.nodes) < 2:
            return iter(())
        apis = [node.api for node in program.nodes]
        order = sorted(range(len(apis)), key=lambda i: (bool(family(apis[i])), apis.count(apis[i])))
        if blame := self.fault.verdict.blame:
            order.sort(key=lambda index: index != blame.node)
        snapshots = self._snapshots(program)
        return _graphs(cut.keep(program, [index], snapshots) for index in order[:_TRIED_ALONE])

    def _drop_a_chunk(self, chunk: int) -> bool:
        program = self.fault.graph.program()
        nodes = range(len(program.nodes))
        snapshots = self._snapshots(program)
        # From the end, so that the first node that differs ends up last.
        rests = [
            [index for index in nodes if not stop - chunk <= index < stop]
            for stop in range(len(nodes), 0, -chunk)
        ]
        programs = (cut.keep(program, kept, snapshots) for kept in rests if kept)
        return self._first(_graphs(programs)) is not None

    def _snapshots(self, program: Program) -> Sequence[Snapshot | None]:
        """Of all but the last node, which nothing reads, and which may be the one that crashes."""
        head = program._replace(nodes=program.nodes[:-1], returns=(0,), plan=(Call("forward"),))
        graphs = list(_graphs([head]))
        return self._executor.intermediates(graphs[0], self._seconds) if graphs else []

    def _descend(self, wanted: Callable[[Graph], bool], in_time: Callable[[], bool]) -> None:
        """Takes simpler variants until none is left.

        After a success it goes on from the same place in the list, since the bolder variants
        before that have just failed, and comes back to those last.
        """
        start = 0
        while True:
            variants = list(filter(wanted, simpler(self.fault.graph, self._rules)))
            start = start if start < len(variants) else 0
            taken = self._first(variants[start:] + variants[:start], in_time=in_time)
            if taken is None:
                return
            start = variants.index(taken)

    def _first(
        self,
        graphs: Iterable[Graph],
        pipeline: Pipeline | None = None,
        in_time: Callable[[], bool] = lambda: True,
        nodes: int | None = None,
    ) -> Graph | None:
        """Adopts the first graph that has the fault. `nodes` is their size, if far smaller."""
        pipeline = pipeline or self.fault.pipeline
        fresh = (graph for graph in graphs if self._is_worth_trying(graph, pipeline))
        # Only a target's last stage has a cost that a batch can share.
        batched = pipeline is not None and pipeline.stage == self._target.stages[-1]
        fitting = _BATCH_NODES // (nodes or len(self.fault.graph) or 1)
        size = max(1, min(fitting, self._target.tuning.reduction_batch)) if batched else 1
        while in_time() and (batch := list(islice(fresh, size))):
            pairs = list(zip(batch, self._verdicts(batch, pipeline), strict=True))
            failing = [pair for pair in pairs if same_fault(self.fault.verdict, pair[1])]
            self._tried.update((pair[0].digest, pipeline) for pair in pairs if pair not in failing)
            self._passed.update((each.digest, pipeline) for each, found in pairs if not found.fault)
            for graph, verdict in failing:
                typed = self._executor.typed(graph, self._seconds) if pipeline else None
                self.fault = replace(
                    self.fault, graph=typed or graph, pipeline=pipeline, verdict=verdict
                )
                return graph
        return None

    def _is_worth_trying(self, graph: Graph, pipeline: Pipeline | None) -> bool:
        if (graph.digest, pipeline) in self._tried or is_excused(self.fault.verdict, graph):
            return False
        # A crash on valid arguments matters more than the same crash on invalid ones.
        return pipeline is not None or all(
            holds(graph, self._rules) or not holds(self.fault.graph, self._rules)
            for holds in (is_accepted, _has_accepted_calls)
        )

    def _verdicts(self, graphs: list[Graph], pipeline: Pipeline | None) -> list[Verdict]:
        if pipeline is None:
            return [self._executor.plain(graph, self._seconds) for graph in graphs]
        return self._executor.judge(self.fault.target, pipeline, graphs, self._seconds)


def is_accepted(graph: Graph, rules: Rules) -> bool:
    """Rules speak of dense tensors only, and of no mode but those of control flow."""
    program = graph.program()
    dense = not any(source.layout for source in program.sources)
    dense &= all(mode.name in control.NAMES for mode in program.modes)
    return dense and _has_accepted_calls(graph, rules)


def _has_accepted_calls(graph: Graph, rules: Rules) -> bool:
    return all(each.verdict == "accepted" for each in rules.predict(graph))


def _graphs(programs: Iterable[Program | None]) -> Iterator[Graph]:
    for program in programs:
        try:
            if program is not None:
                yield Graph(program)
        except FormatError:
            continue  # A cut can leave nothing to return, or a value that no literal can state.
