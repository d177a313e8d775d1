import pytest
import torch

from neuri.graph import Graph
from neuri.oracle.verdict import Kind

SINH = "input x: float32[3, 4]\ny = torch.sinh(x)"


def test_a_wrong_kernel_is_blamed(related, plant):
    assert related("decomposition", SINH).tested and not related("decomposition", SINH).fault
    plant("tril", lambda x, diagonal=0: x.triu(diagonal))
    message = related("decomposition", "input x: float32[3, 4]\ny = torch.tril(x)").message
    assert "The result of the kernel is wrong: a third run, with NumPy, gives the other" in message


def test_a_wrong_decomposition_is_blamed(related, monkeypatch):
    monkeypatch.setitem(torch._decomp.decomposition_table, torch.ops.aten.sinh.default, torch.cosh)
    assert "The result of the decomposition is wrong" in related("decomposition", SINH).message


def test_float64_does_not_vouch_for_a_kernel(related, plant):
    plant("silu", lambda x: x * x.tanh())
    verdict = related("decomposition", "input x: float32[3, 4]\ny = torch.nn.functional.silu(x)")
    assert verdict.fault and "Which is wrong is open" in verdict.message


def test_a_decomposition_may_be_less_accurate(related, monkeypatch):
    table, sinh = torch._decomp.decomposition_table, torch.ops.aten.sinh.default
    monkeypatch.setitem(table, sinh, lambda x: x.sinh() + 1e6 - 1e6)
    assert related("decomposition", SINH).dismissed == "low precision"


@pytest.mark.parametrize(
    "model",
    [
        "input x: complex64[6] grad\ny = torch.vdot(x, x)\nrun backward()",
        "input x: float32[1, 2, 3, 4] grad\n"
        "y = torch.nn.functional.scaled_dot_product_attention(x, x, x)\nrun backward()",
        "input x: float32[4, 3]\ny = torch.nn.BatchNorm1d(3)(x)",
        "input x: float64[5, 6]\ninput w: float64[6]\n"
        "y, m, s = torch.native_group_norm(x, w, w, 1, 6, 5, 1, 2.0)",
        "input x: float32[1, 2, 3, 2]\ny = torch.grid_sampler_2d(x, x, 3, 0, True)",
    ],
    ids=[
        "lazy conjugation",
        "buffers for the backward pass",
        "hidden writes",
        "tolerated extents",
        "a tolerated mode",
    ],
)
def test_a_healthy_operator_agrees_with_its_decomposition(related, model):
    assert not related("decomposition", model).fault


def test_a_composite_function_is_compared_with_its_reference(related, monkeypatch):
    from neuri.libraries.torch.relations.ways.definitions import registered_references

    model = "input x: float32[3, 4]\ny = torch.nn.functional.relu6(x)"
    assert related("reference", model).tested and not related("reference", model).fault
    monkeypatch.setattr(torch._C._nn, "relu6", torch.abs)
    assert torch.nn.functional.relu6 in registered_references()
    assert related("reference", model).fault


@pytest.mark.parametrize(
    ("kernel", "kind"), [(lambda x: x.double(), Kind.DTYPE), (lambda x: x[0].clone(), Kind.SHAPE)]
)
def test_a_kernel_must_give_the_type_that_its_meta_kernel_predicts(related, plant, kernel, kind):
    assert related("meta", SINH).tested and not related("meta", SINH).fault
    plant("sinh", kernel)
    assert related("meta", SINH).kind is kind


def test_a_kernel_must_give_the_strides_that_its_meta_kernel_predicts(related, plant):
    assert related("meta-strides", SINH).compared
    plant("sinh", lambda x: x.t().contiguous().t())
    assert "the list of strides of output 0 differs" in related("meta-strides", SINH).message


@pytest.mark.parametrize("variant", ["decomposition", "meta"])
def test_one_call_gets_a_short_script(short_script, plant, variant):
    script, fails = short_script(variant, SINH)
    assert "EachOperator" not in script and not fails
    plant("sinh", lambda x: x.double())
    assert short_script(variant, SINH)[1]


def test_an_inner_operator_is_not_held_to_its_definition(judge):
    """It does not check its arguments, so the two sides may differ on invalid ones."""
    model = "input x: float32[3, 3]\ny = torch.ops.aten._weight_norm(x, x, 0)"
    variants = judge.variants("torch.eager", Graph.parse(f"neuri-graph 1 torch\n{model}"))
    assert not {"decomposition", "meta", "size"} & set(variants)
