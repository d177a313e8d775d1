"""Calls for which PyTorch promises no agreement, each beside a like call that is still compared."""

import pytest

from neuri.graph import Graph
from neuri.graph.outcome import Outcome

CTC = """input scores: float32[3, 1, 4]
input labels: int64[1, 2] = full({})
input times: int64[1] = full(3)
input lengths: int64[1] = full(1)
y = torch.nn.functional.ctc_loss(scores, labels, times, lengths)"""
SQUARES = "input x: float32[1, 1] = normal(seed=9)\ninput y: float32[1, 1] = normal(seed=11)\n"
ONE_HOT = "input x: int64[2, 2] layout(jagged) = normal(seed=1)\ny = torch.nn.functional.one_hot"
QUANTISER = "input x: float32[] = normal(seed=6)\ny = torch.fake_quantize_per_tensor_affine"


@pytest.mark.parametrize(
    ("relation", "unpromised", "promised"),
    [
        ("forward-mode", "z = torch.Tensor.addmm_(x, x, y)", "z = torch.Tensor.addmm_(x, y, y)"),
        ("nested", f"{ONE_HOT}(x)", f"{ONE_HOT}(x, 9)"),
    ],
)
def test_only_the_promised_call_is_compared(related, relation, unpromised, promised):
    sources = "" if unpromised.startswith("input") else SQUARES
    verdict = related(relation, sources + unpromised)
    assert not verdict.fault and not verdict.compared
    assert related(relation, sources + promised).compared


def test_a_quantiser_with_one_level_still_passes_its_gradient_through(related):
    verdict = related("reverse-mode", f"{QUANTISER}(x, 10.0, 0, 0, 0)")
    assert verdict.dismissed == "gradient stopped or replaced on purpose"


@pytest.mark.parametrize(("label", "is_tainted"), [(3, False), (4, True)])
def test_a_label_of_ctc_loss_must_name_a_class(judge, label, is_tainted):
    case = judge.load(Graph.parse(f"neuri-graph 1 torch\n{CTC.format(label)}"))
    assert bool(judge.executor.audit(case).taints()) == is_tainted


@pytest.mark.parametrize(("api", "is_compared"), [("empty", False), ("zeros", True)])
def test_what_empty_leaves_in_its_out_is_not_compared(judge, api, is_compared):
    graph = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[2]\ny = torch.{api}([2], out=x)")
    assert bool(judge.variants("torch.eager", graph)) == is_compared


@pytest.mark.parametrize(
    ("relation", "text", "unsuiting"),
    [
        ("channels-last", "y = torch.reshape(x, [4])\n", "z = torch.Tensor.zero_(y)"),
        ("vmap", "y = torch.flatten(x)\n", "z = torch.Tensor.zero_(y)"),
        ("vmap", "y = torch.t(x)\nz = torch.Tensor.zero_(y)\n", "w = torch.ravel(x)"),
        (
            "sparse",
            "input s: float32[2, 2] layout(sparse_coo)\ny = torch.add(x, s)\n",
            "under vjp()",
        ),
        ("in-place", "y = torch.sin(x)\n", "z = torch.chain_matmul(x, x, out=y)"),
    ],
)
def test_a_relation_is_left_out_where_it_does_not_hold(judge, relation, text, unsuiting):
    def suits(text):
        graph = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[2, 2]\n{text}")
        return relation in judge.variants("torch.eager", graph)

    assert suits(text) and not suits(text + unsuiting)


def test_a_nan_of_our_own_making_is_no_fault(related):
    sources = "input x: float32[2] layout(sparse_uncoalesced)\ninput y: float32[2] = full(inf)\n"
    assert not related("sparse", sources + "z = torch.mul(x, y)").fault
    constant = "input x: float32[]\ny = torch.Tensor.std(x, unbiased=False)\nunder jvp()"
    assert related("transform", constant).dismissed


def test_a_quantised_result_with_a_gradient_is_unsupported(judge):
    graph = Graph.parse("""neuri-graph 1 torch
input places: int32[2, 1] = integers(1, 2)
input x: float32[4, 0, 5] grad
input q: float32[14, 4, 0, 5] layout(quint8)
y = torch.index_put_(q, [places], x)
run backward()""")
    assert judge.executor.backend.run(graph).outcome is Outcome.UNSUPPORTED


@pytest.mark.parametrize(("argument", "is_compared"), [("uint8", False), ("[6]", True)])
def test_an_overload_that_torchscript_lacks_is_not_tried(judge, argument, is_compared):
    text = f"neuri-graph 1 torch\ninput x: float32[2, 3]\ny = torch.Tensor.view(x, {argument})"
    assert bool(judge.variants("torch.script", Graph.parse(text))) == is_compared


@pytest.mark.parametrize(
    "mode", ["", 'under vmap(axis=0, inputs=slice(None, None, None), randomness="same")']
)
@pytest.mark.parametrize(
    ("calls", "outcome"),
    [
        ("y = torch.log(x)\nz = torch.linalg.eigvals(y)", Outcome.UNSUPPORTED),
        ("y = torch.log(x)\nz = torch.linalg.vector_norm(y)", Outcome.VALID),
        ("y = torch.log(x)\nz = torch.linalg.eigvals(x)", Outcome.VALID),
    ],
)
def test_lapack_gets_only_finite_operands(judge, calls, outcome, mode):
    graph = Graph.parse(
        f"neuri-graph 1 torch\ninput x: float32[2, 2] = full(-1.0)\n{calls}\n{mode}"
    )
    assert judge.executor.backend.run(graph).outcome is outcome


def test_an_operand_that_is_resized_as_the_out_of_its_own_call_leaves_the_result_undefined(judge):
    graph = Graph.parse("""neuri-graph 1 torch
input x: float32[4, 4] = special()
input y: float32[4, 2]
a = torch.Tensor.to(x, int8)
b = torch.Tensor.to(a, float32)
c = torch.addmm(y, b, y, out=b)
return c""")
    result = next(iter(judge.executor.audit(judge.load(graph)).values.values()))
    assert sum(result.undefined.values()).all()
