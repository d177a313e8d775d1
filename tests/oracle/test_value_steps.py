"""Value steps: how they are added, judged and reduced."""

import pytest
import torch

from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph, folding
from neuri.graph.cut import keep
from neuri.graph.outcome import Outcome
from neuri.graph.packing import packed
from neuri.graph.reducer import Reducer
from neuri.graph.value_steps import with_value_steps, without_value_steps
from neuri.libraries.common import steps
from neuri.libraries.common.boundaries import FAMILIES
from neuri.libraries.torch import TorchLibrary
from neuri.libraries.torch.stages.base import Conversion
from neuri.libraries.torch.stages.compile import Compile
from neuri.oracle import Judge, Kind
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Claim, Pipeline, Script

TARGET = "torch.aot_eager"
X = "input x: float32[12] = normal()\n"


class Wrong(Conversion):
    """The model, with its source's `spoil(x, y)` in the place of its result `y`."""

    def __init__(self, source):
        super().__init__("wrong")
        self.source = source

    def convert(self, model, inputs, variant):
        names = {"torch": torch}
        exec(self.source, names)
        return lambda *inputs: names["spoil"](inputs, model(*inputs))

    def conversion(self, program, variant):
        line = "converted = lambda *inputs: spoil(inputs, Model()(*inputs))"
        return Script([line], definitions=[self.source])


def wrong(expression):
    return Pipeline(Wrong(f"def spoil(x, y, kept=[]):\n    return {expression}"), "default")


@pytest.fixture(scope="module")
def judge():
    return Judge(TorchLibrary(), compile_cache())


def parse(body):
    return Graph.parse(f"neuri-graph 2 torch\n{body}")


def many(judge, body):
    def runs(graph):
        return judge.executor.backend.run(graph).outcome is Outcome.VALID

    return with_value_steps(parse(body), [*FAMILIES], runs)


def verdict(judge, graph, pipeline):
    return judge.judge(TARGET, [graph], pipeline=pipeline)[0]


def test_a_step_on_which_eager_mode_raises_is_dropped(judge):
    body = "input x: int32[12] = normal(seed=3)\ny = torch.remainder(7, x)"
    graph = many(judge, body)
    families = {step.kwargs.get("values") for step in graph.program().plan}
    assert "zeros" not in families and "halves" in families
    assert without_value_steps(graph).digest == parse(body).digest


def test_a_graph_whose_calls_are_costly_gets_none(judge):
    assert many(judge, "input x: float32[300, 300] = normal()\ny = torch.mm(x, x)").runs_once


def test_a_loop_that_an_infinity_would_keep_going_gets_none():
    graph = parse(f"""{X}code
class Model(torch.nn.Module):
    def forward(self, x):
        while x.max() > 1:
            x = x / 2
        return x
""")
    assert with_value_steps(graph, ["nonfinite"], lambda _: True).digest == graph.digest


def test_a_scalar_input_is_an_operand_in_every_kind_of_run(judge):
    graph = parse("""input n: int = 2
input s: float = 0.5
input x: float16[4] grad = normal()
a = torch.mul(s, x)
b = torch.nn.Linear(4, 3)(a)
c = torch.narrow(b, 0, 1, n)
return c, s
run backward()""")
    executor = judge.executor
    assert executor.backend.run(graph).outcome is Outcome.VALID
    case = executor.load(graph)
    for run in executor.audit(case), executor.precise(case), next(executor.noisy(case)):
        assert run.values[Place(0, Role.OUTPUT, 0)].data.shape == (2,)
    part = Graph(keep(graph.program(), [2], executor.intermediates(graph)))
    assert executor.backend.run(part).outcome is Outcome.VALID
    assert [each.layout for each in part.program().sources] == ["scalar", None]


def test_a_pack_gives_each_member_the_values_that_it_has_alone(judge):
    members = [many(judge, X + f"y = torch.clamp(x, {low})").program() for low in (0.1, 0.7)]
    pack = packed(members).program
    for step in pack.plan:
        alone = [source for each in members for source in steps.step_sources(each, step)]
        assert repr([*steps.step_sources(pack, step)]) == repr(alone)


def test_values_that_decide_a_shape_cause_no_compile(judge):
    class Counting(Compile):
        compiles = 0

        def backend(self):
            def count(module, inputs):
                Counting.compiles += 1
                return module.forward

            return count

    body = X + "a = torch.gt(x, 0)\nb = torch.masked_select(x, a)\nc = torch.neg(b)"
    pipeline = Pipeline(Counting("counting", "eager"), "default")
    assert verdict(judge, parse(body), pipeline).tested
    plain, Counting.compiles = Counting.compiles, 0
    assert verdict(judge, many(judge, body), pipeline).tested
    assert Counting.compiles == plain


def test_what_excuses_one_call_does_not_excuse_another(judge):
    """A NaN cast to an integer is undefined, and taints all that follows once Python has it."""
    plan = 'run forward()\nrun forward(values="nonfinite")\nrun forward(values="whole")\n'
    code = """code
class Model(torch.nn.Module):
    def forward(self, x):
        return x.nan_to_num(0, 0, 0) + (x.long().max().item() > 99)
"""
    graph = parse(X + plan + code)
    excused = verdict(judge, graph, wrong("y + (not x[0].isfinite().all())"))
    assert (excused.fault, excused.dismissed) == (False, "cast out of range")
    reported = verdict(judge, graph, wrong("y + (x[0] % 1 == 0).all()"))
    assert reported.fault and reported.place.call == 2


def test_state_carries_an_excuse_into_the_next_call(judge):
    body = "weight w: float32[12] = full(0)\na = torch.empty([12])\nb = torch.Tensor.add_(w, a)\n"
    graph = parse(X + body + "c = torch.add(b, x)\nrun forward()\nrun forward(seed=1)")
    assert verdict(judge, graph, wrong("y.fill_(7)")).dismissed == "uninitialised memory"


@pytest.mark.parametrize(("strides", "excuse"), [("[0]", "overlapping write"), ("[2]", None)])
def test_a_target_may_refuse_only_a_write_that_overlaps(judge, strides, excuse):
    body = f"input x: float32[3] changes(strides=[{strides}]) = normal()\n"
    graph = parse(body + "y = torch.Tensor.fill_(x, 2)\nrun forward(change=1)")
    refusal = "torch._check(False, lambda: 'elements refer to a single memory location')"
    found = verdict(judge, graph, wrong(refusal))
    assert (found.dismissed, found.fault) == (excuse, not excuse)


def test_a_result_that_a_later_call_overwrites_is_shown_by_its_script(judge):
    graph = many(judge, X + "y = torch.neg(x)")
    pipeline = wrong("kept[0].copy_(y) if kept else kept.append(y) or y")
    found = verdict(judge, graph, pipeline)
    assert found.kind is Kind.ALIASING and "a later call changes output 0" in found.message
    claim = Claim("title", pipeline, found.kind, found.place, found.other)
    with pytest.raises(AssertionError, match="overwrites the call before"):
        exec(pipeline.stage.reproducer(graph.program(), claim, None), {"__name__": "__main__"})


def reduced(judge, graph, pipeline):
    def fails(graphs):
        return [verdict(judge, each, pipeline).fault for each in graphs]

    reducer = Reducer(graph, fails, lambda each: each)
    reducer.once(folding.single_calls(graph.program(), steps.step_sources, None))
    reducer.repeat(lambda each: folding.plainer_sequences(each.program()))
    return reducer.graph.program()


def test_a_fault_of_boundary_values_is_reduced_to_one_plain_call(judge):
    body = X + "input s: float = 1.0\na = torch.mul(x, s)\ny = torch.round(a)"
    pipeline = wrong("torch.floor(x[0] + 0.5)")  # It rounds halves up.
    assert not verdict(judge, parse(body), pipeline).fault
    program = reduced(judge, many(judge, body), pipeline)
    assert Graph(program).runs_once and program.nodes[0].args[1] == 1.0
    [source] = program.sources
    assert source.recipe.name == "literal" and {0.5, 2.5, -1.5, -3.5} & {*source.recipe.args}


def test_a_fault_of_a_sequence_keeps_only_the_change_that_it_needs(judge):
    body = """input x: float32[2] changes(offset=[1, 2]) = normal()
input s: float changes(value=[0.5, 2.0]) = 0.5
y = torch.mul(x, s)
run forward()
run forward(change=1, grad_mode="on")
run forward(change=2, training=False, seed=4)"""
    pipeline = wrong("kept.append(x[-1]) or x[0] * kept[0]")  # It keeps the first scalar.
    program = reduced(judge, many(judge, body), pipeline)
    assert [step.kwargs for step in program.plan] == [{}, {"change": 2}]
    assert [each.changes and [*each.changes.kwargs] for each in program.sources] == [
        None,
        ["value"],
    ]
