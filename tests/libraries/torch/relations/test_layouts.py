import pytest
import torch

from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from tests.pipelines import through

STRIDED = "input x: float32[3, 4] strides(1, 3)\ny = torch.cumsum(x, 0)"


def test_a_kernel_that_ignores_strides_is_reported(related, monkeypatch):
    assert related("contiguous", STRIDED).tested and not related("contiguous", STRIDED).fault
    cumsum = torch.cumsum

    def ignoring_strides(x, axis):
        flat = x.as_strided(x.shape, (x.shape[1], 1)) if x.dtype == torch.float32 else x
        return cumsum(flat, axis)

    monkeypatch.setattr(torch, "cumsum", ignoring_strides)
    assert "by contiguous inputs, and by strided inputs" in related("contiguous", STRIDED).message


MATRIX = "input x: float32[4, 6]{}\ny = torch.neg(x)"
IS_IN = {
    "channels-last": lambda x: not x.is_contiguous(),
    "conjugated": lambda x: x.is_neg(),
    "sparse": lambda x: x.is_sparse,
    "compressed": lambda x: x.layout in (torch.sparse_csr, torch.sparse_bsr),
    "nested": lambda x: x.is_nested,
}


@pytest.mark.parametrize(
    ("relation", "layout"),
    [
        *((name, "") for name in IS_IN if name != "nested"),
        ("conjugated", " layout(negated)"),
        ("sparse", " layout(sparse_uncoalesced)"),
        ("compressed", " layout(sparse_bsr)"),
        ("nested", " layout(nested)"),
    ],
)
def test_a_kernel_that_is_wrong_for_one_layout_is_reported(related, monkeypatch, relation, layout):
    healthy = related(relation, MATRIX.format(layout))
    assert healthy.tested and not healthy.fault and not healthy.dismissed
    neg = torch.neg
    monkeypatch.setattr(torch, "neg", lambda x: x.clone() if IS_IN[relation](x) else neg(x))
    assert related(relation, MATRIX.format(layout)).fault


def test_the_third_way_can_blame_the_dense_kernel(related, monkeypatch):
    neg = torch.neg
    plain = lambda x: x.layout == torch.strided and x.is_contiguous()  # noqa: E731
    monkeypatch.setattr(torch, "neg", lambda x: x.clone() if plain(x) else neg(x))
    assert "The result of dense inputs is wrong" in related("sparse", MATRIX.format("")).message


def test_a_zero_that_is_not_stored_stays_zero_but_hides_no_infinity(related):
    sources = "input x: float32[4, 6]\n"
    assert related("sparse", sources + "y = torch.div(x, 0.0)").dismissed
    assert related("sparse", sources + "y = torch.pow(x, -2.0)").fault  # A fault of PyTorch's.


@pytest.mark.parametrize("layout", ["", " layout(quint8)"])
def test_a_quantised_result_may_be_one_step_off_and_no_more(related, monkeypatch, layout):
    text = f"input x: float32[4, 6]{layout}\ny = torch.tanh(x)"
    assert related("quantised", text).dismissed == "within a step of quantisation"
    tanh = torch.tanh

    def three_steps_off(x):
        y = tanh(x)
        if not x.is_quantized:
            return y
        scale, zero = y.q_scale(), y.q_zero_point()
        return torch.quantize_per_tensor(y.dequantize() - 3 * scale, scale, zero, y.dtype)

    monkeypatch.setattr(torch, "tanh", three_steps_off)
    assert related("quantised", text).fault


def test_a_relation_is_not_tried_where_it_does_not_hold(judge):
    """Reduction names the relation, and may have come to a graph that reads its input's memory."""
    text = "input x: float32[3, 4] strides(1, 3)\ny = torch.as_strided(x, [2], [1])"
    graph = Graph.parse(f"neuri-graph 1 torch\n{text}")
    [verdict] = judge.judge(
        "torch.eager", [graph], pipeline=through("torch", "eager", "contiguous")
    )
    assert verdict.outcome is Outcome.UNSUPPORTED


def test_a_write_through_a_view_is_not_tried_on_a_sparse_tensor(judge):
    text = "input x: float32[2, 2]\nrow = torch.select(x, 0, 0)\ny = torch.Tensor.neg_(row)"
    graph = Graph.parse(f"neuri-graph 1 torch\n{text}")
    assert {"sparse", "threads"} & {*judge.variants("torch.eager", graph)} == {"threads"}


def test_only_what_a_mask_leaves_out_may_depend_on_the_layout(related, monkeypatch):
    sources = "input x: float32[2, 3]\ninput m: float32[2, 3] = full(1.0)\n"
    text = sources + "y = torch.masked.amin(x, mask=m, dim=0)\nz = torch.neg(y)\nreturn z"
    assert related("sparse", text).dismissed == "masked out"
    neg = torch.neg
    monkeypatch.setattr(torch, "neg", lambda x: x.clone() if x.is_sparse else neg(x))
    assert related("sparse", text).fault


def test_a_dtype_is_compared_unless_dequantising_undoes_a_cast(judge, related, monkeypatch):
    text = "input x: float32[3]\ny = torch.Tensor.byte(x, memory_format=torch.contiguous_format)"
    graph = Graph.parse(f"neuri-graph 1 torch\n{text}")
    assert "quantised" not in judge.variants("torch.eager", graph)
    eq = torch.eq
    monkeypatch.setattr(torch, "eq", lambda x, y: x.clone() if x.is_quantized else eq(x, y))
    assert related("quantised", "input x: float32[3]\ny = torch.eq(x, 1.0)").kind == "wrong-dtype"
