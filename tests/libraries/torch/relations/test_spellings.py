import pytest
import torch

from neuri.graph import Graph
from neuri.oracle.judge import ModelFile

MATRIX = "input x: float32[3, 4]\n"


def variants(judge, text):
    return judge.variants("torch.eager", Graph.parse(f"neuri-graph 1 torch\n{text}"))


@pytest.mark.parametrize(
    ("mistake", "reported"),
    [
        (lambda y, out: out.copy_(y), set()),
        (lambda y, out: out.add_(y), {"out", "out-transposed", "out-strided"}),
        (
            lambda y, out: out.as_strided(y.shape, y.stride()).copy_(y),
            {"out-transposed", "out-strided"},
        ),
    ],
)
def test_out_must_be_overwritten_through_its_strides(related, plant, mistake, reported):
    plant("sinh.out", lambda x, out: (mistake((x.exp() - (-x).exp()) / 2, out), out)[1])
    forms = ("out", "out-transposed", "out-strided")
    verdicts = {form: related(form, f"{MATRIX}y = torch.Tensor.sinh(x)") for form in forms}
    assert all(each.tested for each in verdicts.values())
    assert {form for form in forms if verdicts[form].fault} == reported


def test_an_in_place_form_that_skips_strided_tensors_is_reported(related, plant):
    plant("sinh_", lambda x: x.copy_(x.sinh()) if x.is_contiguous() else x)
    assert not related("in-place", f"{MATRIX}y = torch.sinh(x)").fault
    message = related("in-place-strided", f"{MATRIX}y = torch.sinh(x)").message
    assert "The result of the in-place form on a strided copy is wrong" in message


def test_the_keyword_inplace_is_an_in_place_form(related, plant):
    plant("silu_", lambda x: x.mul_(2))
    assert related("in-place", f"{MATRIX}y = torch.nn.functional.silu(x)").fault


def test_an_alias_that_computes_something_else_is_reported(related, monkeypatch):
    assert not related("alias", f"{MATRIX}y = torch.absolute(x)").fault
    monkeypatch.setattr(torch, "sigmoid", torch.tanh)
    assert related("alias", f"{MATRIX}y = torch.special.expit(x)").fault


def test_a_layer_that_drops_an_option_is_reported(related, monkeypatch):
    model = f"{MATRIX}y = torch.nn.ELU(alpha=0.5)(x)"
    assert not related("layer", model).fault
    assert not related("layer", f"{MATRIX}y = torch.nn.AlphaDropout(0.5)(x)").fault
    monkeypatch.setattr(torch.nn.ELU, "forward", lambda _, x: torch.nn.functional.elu(x))
    assert related("layer", model).fault


def test_a_foreach_operator_that_skips_a_tensor_is_reported(related, plant):
    model = f"{MATRIX}input z: float32[2]\na, b = torch.ops.aten._foreach_neg([x, z])"
    assert not related("foreach", model).fault
    plant("_foreach_neg", lambda xs: [-xs[0], xs[1].clone()])
    assert related("foreach", model).fault


def test_a_fused_step_that_does_nothing_is_reported(related, monkeypatch):
    model = f'{MATRIX}y = torch.mul(x, 500.0)\nunder optimizer("SGD", fused=True)'
    assert not related("fused-optimizer", model).fault
    monkeypatch.setattr(torch, "_fused_sgd_", lambda *args, **kwargs: None)
    assert "The result of fused=True is wrong" in related("fused-optimizer", model).message
    assert not related("foreach-optimizer", model).fault


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_an_optimiser_may_give_nan_only_in_float16(related, monkeypatch, dtype):
    model = f'input x: {dtype}[3]\ny = torch.mul(x, 500.0)\nunder optimizer("SGD", fused=True)'
    monkeypatch.setattr(torch, "_fused_sgd_", lambda xs, *_, **__: xs[0].fill_(torch.nan))
    assert related("fused-optimizer", model).fault == (dtype == "float32")


def test_the_optimiser_of_a_model_file_is_compared(judge, tmp_path, monkeypatch):
    (tmp_path / "step.py").write_text(
        "import torch\n"
        "def example_inputs(): return (torch.ones(5),)\n"
        "def model(x):\n"
        "    w = torch.nn.Parameter(x.clone())\n"
        "    w.grad = x\n"
        "    torch.optim.SGD([w], lr=0.5, fused=True).step()\n"
        "    return w.detach()\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch, "_fused_sgd_", lambda *args, **kwargs: None)
    reference = judge.reference("torch.eager", ModelFile(tmp_path / "step.py", False, tmp_path))
    assert reference.suitable(["fused-optimizer"])
    assert reference.judge("fused-optimizer").fault


@pytest.mark.parametrize(
    ("call", "variant"),
    [
        ("torch.Tensor.view(x, [12])", "out"),
        ("torch.nn.functional.softplus(x)", "in-place"),
        ("torch.sin(x)", "alias"),
        ("torch.sin(x)", "out-conjugated"),
        ("torch.nn.Linear(4, 2)(x)", "layer"),
        ("torch.sin(x)", "fused-optimizer"),
    ],
)
def test_a_form_that_changes_nothing_does_not_suit(judge, call, variant):
    assert variant not in variants(judge, f"{MATRIX}y = {call}")


def test_out_may_be_wider_or_conjugated(related, plant):
    def kernel(x, out):
        y = (x.exp() - (-x).exp()) / 2
        return out.copy_(y if out.dtype == y.dtype else 0 * y)

    plant("sinh.out", kernel)
    assert related("out-wider", f"{MATRIX}y = torch.sinh(x)").fault
    assert not related("out", f"{MATRIX}y = torch.sinh(x)").fault
    product = "input x: complex64[3, 3]\ny = torch.mm(x, x)"
    assert not related("out-conjugated", product).fault
    plant("mm.out", lambda x, y, out: out.copy_((x[..., None] * y).sum(1).conj_physical()))
    assert related("out-conjugated", product).fault


@pytest.mark.parametrize(
    ("variant", "kernel", "line"),
    [
        ("out-strided", "sinh.out", "torch.sinh(x, out=actual)"),
        ("in-place-strided", "sinh_", "actual.sinh_()"),
    ],
)
def test_one_call_gets_a_script_without_modes(short_script, plant, variant, kernel, line):
    model = "weight x: float32[3, 4] grad\ny = torch.sinh(x)\nrun backward()"
    script, fails = short_script(variant, model)
    assert line in script and "Mode)" not in script and not fails
    plant(kernel, lambda x, out=None: x if out is None else out)
    assert short_script(variant, model)[1]


def test_the_short_script_has_an_out_for_each_result(short_script):
    script, fails = short_script("out-transposed", f"{MATRIX}y, i = torch.Tensor.sort(x)")
    assert "tuple(map(transposed, expected))" in script and not fails


@pytest.mark.parametrize(
    ("model", "kernel", "mistake"),
    [
        ("input o: float32[0]\ny = torch.sinh(x, out=o)", "sinh.out", lambda x, out: out),
        ("y = torch.nn.functional.silu(x, inplace=True)", "silu_", lambda x: x),
        (
            "input a: float32[4]\ninput b: float32[4]\ny, z = torch.aminmax(x, dim=0, out=(a, b))",
            "aminmax.out",
            lambda x, min, max, **_: (min, max),
        ),
    ],
    ids=["resized", "keyword", "tuple"],
)
def test_each_way_to_ask_for_a_write_is_rewritten(related, plant, model, kernel, mistake):
    verdict = related("out-of-place", MATRIX + model)
    assert verdict.tested and not verdict.fault
    plant(kernel, mistake)
    assert related("out-of-place", MATRIX + model).fault


def test_a_write_to_a_sparse_tensor_is_rewritten_only_if_it_shares_no_values(judge):
    sparse = "input x: float32[4, 4] layout(sparse_coo)\n"
    assert "out-of-place" in variants(judge, f"{sparse}y = torch.Tensor.neg_(x)")
    shared = f"{sparse}y = torch.permute(x, [1, 0])\nz = torch.neg(x, out=y)"
    assert "out-of-place" not in variants(judge, shared)


def test_an_undocumented_out_is_not_tried(related, plant):
    plant("gelu.out", lambda x, approximate="none", *, out: out)
    model = f"{MATRIX}y = torch.nn.functional.gelu(x)\nz = torch.sin(y)"
    assert related("out", model).tested and not related("out", model).fault


def test_a_function_without_an_in_place_form_does_not_update_statistics_twice(related):
    calls = "y = torch.nn.BatchNorm1d(3)(x)\nz = torch.relu(y)\n"
    calls += "w = torch.nn.functional.batch_norm(x, None, None, training=True)"
    assert not related("in-place", f"input x: float32[4, 3]\n{calls}").fault
