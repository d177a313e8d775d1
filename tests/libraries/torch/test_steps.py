"""The keywords of a step mean the same to the backend, the executor and a script."""

import math

import numpy as np
import pytest
import torch

from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.common import boundaries, steps
from neuri.libraries.common.executor import Setup
from neuri.libraries.torch.adapter import allowed, emit
from neuri.libraries.torch.backend import TorchBackend
from neuri.libraries.torch.executor import loading
from neuri.libraries.torch.executor.features import Features
from neuri.libraries.torch.executor.observe import observe
from neuri.stages.observation import Place, Role

ONES = "input x: float32[2] = full(1)\n"
LAYER = ONES + "y = torch.nn.ReLU()(x)\n"
COUNTER = """code
def bump(model):
    model.scale += 1

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = 2

    def forward(self, x):
        return x * self.scale * (10 if torch.is_grad_enabled() else 1)
"""


def program_of(body, *plan, library="torch"):
    head, mark, code = body.partition("code\n")
    runs = "".join(f"run forward({each})\n" for each in plan)
    return Graph.parse(f"neuri-graph 2 {library}\n{head}{runs}{mark}{code}").program()


def outputs(program):
    run = observe(loading.of_program(program), Setup())
    return [value for at, value in run.values.items() if at[1:] == (Role.OUTPUT, 0)]


def script_result(program):
    names = {"__name__": "__main__"}
    exec(emit.script(program), names)
    return names["results"].detach()


@pytest.mark.parametrize(
    ("body", "plan", "firsts"),
    [
        (
            ONES + "input s: float changes(value=[3, None]) = 0.5\ny = torch.mul(x, s)\n",
            ["", "change=2", "change=1"],
            [0.5, 0.5, 3, 0.5],
        ),
        (ONES + "y = torch.nn.Dropout(1.0)(x)\n", ["", "training=False"], [0, 1, 1]),
        (LAYER, ["", 'hook="forward"', 'hook="remove"', 'hook="pre"'], [1, -1, 1, 0, 0]),
        (ONES + "y = torch.mul(x, 2)\n", ["", "feed=True", "feed=True"], [2, 4, 8, 2]),
        ("weight w: float32[2] = full(1)\ny = torch.t(w)\n", ["", "write=True"], [1, 3, 3]),
        (ONES + COUNTER, ["", 'before="bump", grad_mode="on"'], [2, 30, 3]),
        (ONES + COUNTER, ['grad_mode="inference"', 'write=True, grad_mode="off"'], [2, 2, 2]),
    ],
)
def test_one_thing_changes_between_calls(body, plan, firsts):
    program = program_of(body, *plan)
    assert [each.data[0] for each in outputs(program)] == firsts
    assert script_result(program)[0] == firsts[len(plan) - 1]
    assert TorchBackend().run(Graph(program)).outcome is Outcome.VALID
    assert not Features(loading.of_program(program)).one_trace


def test_types_change_between_calls():
    source = "input x: float32[2, 2] changes(dtype=[float64], shape=[None, [3, 3]]) = normal()\n"
    program = program_of(source + "y = torch.mm(x, x)\n", "change=1", "change=2, autocast=bfloat16")
    found = [(each.dtype, each.data.shape) for each in outputs(program)]
    assert found == [("float64", (2, 2)), ("bfloat16", (3, 3)), ("float64", (2, 2))]


@pytest.mark.parametrize("shape", ["[7]", "[9, 11] strides(1, 9)"])
@pytest.mark.parametrize("family", boundaries.FAMILIES)
def test_a_script_has_the_values_that_were_judged(family, shape):
    body = f"input x: float16{shape} = normal()\ny = torch.clamp(x, max=inf)\n"
    program = program_of(body, "", f'values="{family}", seed=1')
    declared, varied = (each.data for each in outputs(program))
    assert varied.tobytes() == script_result(program).contiguous().numpy().tobytes()
    assert not np.array_equal(declared, varied)


@pytest.mark.parametrize(
    "source", ["int = 3", "float = nan", "float32[2, 2] layout(sparse_coo)", "float32[2] = full(2)"]
)
def test_a_value_step_passes_scalars_layouts_and_fixed_values_as_they_are(source):
    body = f"input x: float32[7] = normal()\ninput k: {source}\nreturn x\n"
    first, second = loading.of_program(program_of(body, "", 'values="whole", seed=1')).calls
    (x, k), (other_x, other_k) = first.inputs(), second.inputs()
    assert repr(other_k) == repr(k) and not torch.equal(other_x, x)


def drawn(source, family):
    program = program_of(f"input x: {source}\ny = torch.clamp(x, 0.37)\n", f'values="{family}"')
    return TorchBackend().tensor(steps.step_sources(program, program.plan[0])[0])


@pytest.mark.parametrize("family", boundaries.FAMILIES)
def test_boundary_values_keep_to_their_recipe(family):
    assert set(drawn("int64[99] = integers(2, 5)", family).tolist()) <= {2, 3, 4}
    positive = drawn("float64[99] = uniform(0.5, 2.0)", family)
    assert positive.min() >= 0.5 and positive.max() <= 2
    assert math.isclose(drawn("float64[9] = probabilities()", family).sum(), 1)
    for dtype in "bool", "uint64", "int8", "complex64", "float8_e4m3fn":
        assert drawn(f"{dtype}[70] = normal()", family).dtype == getattr(torch, dtype)


def test_boundary_values_lie_among_ordinary_ones():
    assert 0.37 in drawn("float64[20] = normal()", "constants").tolist()
    values = drawn("float32[61] = normal()", "nonfinite")
    assert values.isnan().any() and values.isinf().any() and values.isfinite().sum() > 40


def test_a_later_call_that_overwrites_a_result_is_noted():
    program = program_of(ONES + "y = torch.neg(x)\n", "", "seed=1")
    buffer = torch.zeros(2)
    run = observe(loading.of_program(program), Setup(lambda model: buffer.add_))
    assert run.aliases == {(Place(1, Role.OUTPUT, 0), Place(0, Role.OUTPUT, 0))}
    assert not observe(loading.of_program(program), Setup()).aliases


@pytest.mark.parametrize(
    ("body", "step", "message"),
    [
        (LAYER, 'values="odd"', "values= takes 'whole'"),
        (LAYER, "training=1", "training= takes True, False"),
        (ONES + COUNTER, 'before="print(1) or bump"', "before= names a function"),
        ("input x: float32[2] changes(size=[1]) = normal()\nreturn x\n", "", "only the keywords"),
        ("input x: float changes(shape=[[2]]) = 1.0\nreturn x\n", "change=1", "with change=1"),
    ],
)
def test_a_wrong_step_is_refused(body, step, message):
    assert message in allowed.refusal(program_of(body, step))


def test_other_libraries_refuse_what_only_torch_has():
    program = program_of(ONES + "return x\n", "feed=True", library="tf")
    assert "only a graph for torch" in steps.problem(program, lambda source: None)
