import pytest
import torch

from neuri.graph import Graph
from neuri.graph.cut import keep
from neuri.graph.packing import packed
from neuri.libraries.common import sharing
from neuri.libraries.registry import library
from neuri.libraries.torch.adapter import emit
from neuri.libraries.torch.adapter.placement import making_on
from neuri.stages.observation import Place, Role

WRITE_AND_READ = "_ = torch.Tensor.add_(a, 1)\ny = torch.Tensor.mul(b, 2)\nreturn y"
CODE = """code
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.log1 = []
        self.scale = weight(0)

    def forward(self, a):
        a.add_(1)
        return self.scale * 2
"""
# Sources and a body, with the result of each of two calls.
CASES = {
    "overlap": (
        "input a: float32[3] storage(1) = full(1)\ninput b: float32[3] offset(2) storage(1)",
        WRITE_AND_READ,
        [[4, 2, 2], [4, 2, 2]],
    ),
    "literals": (
        "input a: float32[2] strides(2) storage(1) = literal(1, 2)\n"
        "input b: float32[3] storage(1) = full(7)",
        WRITE_AND_READ,
        [[4, 14, 6], [4, 14, 6]],
    ),
    "one tensor": (
        "input a: float32[1] tensor(1) = full(1)\ninput b: float32[1] tensor(1)",
        WRITE_AND_READ,
        [[4], [4]],
    ),
    "tied": (
        "weight a: float32[1] tensor(1) = full(1)\nweight b: float32[1] tensor(1)",
        WRITE_AND_READ,
        [[4], [6]],
    ),
    "two weights": (
        "weight a: float32[1] storage(1) = full(1)\nweight b: float32[2] storage(1)",
        WRITE_AND_READ,
        [[4, 2], [6, 2]],
    ),
    "input in a weight": (
        "input a: float32[1] offset(1) storage(1) = full(1)\nweight b: float32[2] storage(1)",
        WRITE_AND_READ,
        [[2, 4], [2, 6]],
    ),
    "input is a weight": (
        "input a: float32[1] tensor(1)\nweight b: float32[1] tensor(1) = full(1)",
        WRITE_AND_READ,
        [[4], [6]],
    ),
    "code": (
        "input a: float32[1] offset(1) storage(1) = full(1)\nweight b: float32[2] storage(1)",
        CODE,
        [[2, 4], [2, 6]],
    ),
    "no partner that fits": (
        "input a: int64[1] storage(1) tensor(1)\n"
        "input b: float32[1] storage(1) tensor(1) = full(1)",
        WRITE_AND_READ,
        [[2], [2]],
    ),
}


def graph_of(*parts):
    return Graph.parse("\n".join(["neuri-graph 2 torch", *parts]))


def script_of(program):
    names = {"__name__": "script"}
    exec(emit.module_source(program), names)
    return names


@pytest.fixture(scope="module")
def executor(tmp_path_factory):
    return library("torch").executor(tmp_path_factory.mktemp("cache"))


@pytest.mark.parametrize("name", CASES)
def test_every_run_sees_a_write_through_the_partner(executor, name):
    sources, body, expected = CASES[name]
    graph = graph_of(sources, body)
    case = executor.case_of_graph(graph)
    noisy = next(executor.noisy(case))
    for run in executor.eager(case), executor.precise(case), executor.audit(case), noisy:
        assert [run.values[Place(n, Role.OUTPUT, 0)].data.tolist() for n in (0, 1)] == expected
    if not graph.has_code:
        for calls in 1, 2:
            program = graph.program()._replace(plan=graph.program().plan * calls)
            assert executor.backend.execute(program)[1].results[0].tolist() == expected[calls - 1]


@pytest.mark.parametrize("roles", ["input input", "weight weight", "input weight"])
@pytest.mark.parametrize(("label", "gradient"), [("tensor", 1.25), ("storage", 0.5)])
def test_one_tensor_has_one_gradient(executor, roles, label, gradient):
    lines = [
        f"{role} {name}: float32[1] {label}(1) grad = full(1)"
        for role, name in zip(roles.split(), "ab", strict=True)
    ]
    body = "c = torch.mul(a, 2)\nd = torch.mul(b, 3)\ny = torch.add(c, d)\nrun backward()"
    graph = graph_of(*lines, body)
    case = executor.case_of_graph(graph)
    for run in executor.eager(case), executor.precise(case):
        assert run.values[Place(1, Role.GRADIENT, 0)].data.tolist() == [gradient]
    assert executor.backend.execute(graph.program())[1].values[0].grad.tolist() == [gradient]


@pytest.mark.parametrize(
    ("placement", "expression"),
    [
        ("[3, 4] offset(2)", "base1[2:14].view(3, 4)"),
        ("[4, 6]", "base1.view(4, 6)"),
        ("[5] strides(2) offset(1)", "base1[1:10:2]"),
        ("[3, 4] strides(1, 3)", "base1[:12].view(4, 3).t()"),
        ("[] offset(5)", "base1[5]"),
        ("[2, 2] strides(0, 3)", "base1.as_strided((2, 2), (0, 3), 0)"),
        ("[0, 2] offset(3)", "base1.as_strided((0, 2), (2, 1), 3)"),
    ],
)
def test_a_script_makes_views_as_a_person_would(backend, placement, expression):
    whole, part = "input a: float32[24] storage(1)", f"input b: float32{placement} storage(1)"
    program = graph_of(whole, part, "return a, b").program()
    assert f"x1 = {expression}\n" in emit.module_source(program)
    theirs, ours = script_of(program)["example_inputs"]()[1], backend.sources(program)[1]
    assert theirs.equal(ours)
    assert (theirs.stride(), theirs.storage_offset()) == sharing.place(program.sources[1])


def test_an_input_may_join_a_weight_in_a_later_call(executor):
    graph = graph_of(
        "input a: float32[2] offset(1) changes(storage=[1]) = full(1)",
        "weight b: float32[2] storage(1) = full(1)",
        WRITE_AND_READ,
        "run forward()\nrun forward(change=1)",
    )
    run = executor.eager(executor.case_of_graph(graph))
    assert [run.values[Place(n, Role.OUTPUT, 0)].data.tolist() for n in (0, 1)] == [[2, 2], [2, 4]]
    assert executor.backend.execute(graph.program())[1].results[0].tolist() == [2, 4]


@pytest.mark.parametrize("name", ["input in a weight", "input is a weight"])
def test_an_input_shares_with_a_weight_on_a_device_too(name):
    script = script_of(graph_of(*CASES[name][:2]).program())
    weight = making_on("meta", script["Model"])().w1
    [given] = making_on("meta", script["example_inputs"])()
    assert given.is_meta and given.untyped_storage() is weight.untyped_storage()
    assert (given is weight) == (name == "input is a weight")


def test_a_cut_keeps_the_values_that_a_lost_partner_gave(executor):
    graph = graph_of(
        "input a: float32[3] storage(1) = integers(10, 99)",
        "input b: float32[2] offset(1) storage(1) = full(0)",
        "c = torch.neg(a)\nd = torch.neg(b)",
    )
    cut = keep(graph.program(), [1], executor.intermediates(graph))
    [a, _], [b] = (executor.backend.sources(each) for each in (graph.program(), cut))
    assert torch.equal(b, a[1:])


def test_the_members_of_a_pack_share_nothing(backend):
    program = graph_of(*CASES["overlap"][:2]).program()
    results = backend.execute(packed([program, program]).program)[1].results
    assert [each.tolist() for each in results] == [[4, 2, 2]] * 2


@pytest.mark.parametrize("name", ["tf", "keras"])
def test_other_libraries_refuse_labels(name):
    graph = Graph.parse(f"neuri-graph 2 {name}\ninput a: float32[2] tensor(1)\nreturn a")
    assert "only PyTorch's sources can be shared" in library(name).refusal(graph)
