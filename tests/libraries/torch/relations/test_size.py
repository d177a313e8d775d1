import pytest
import torch


def sinh(x):
    return (x.exp() - (-x).exp()) / 2


def test_a_wrong_parallel_chunk_is_reported(related, plant):
    def kernel(x):
        y = sinh(x)
        if x.numel() > 32768 and torch.get_num_threads() > 1:
            y.view(-1)[x.numel() // 2] = 0
        return y

    model = "input x: float32[3, 4]\ny = torch.sinh(x)"
    assert related("size", model).tested and not related("size", model).fault
    plant("sinh", kernel)
    assert "The result of the same rows at another size is wrong" in related("size", model).message
    assert torch.get_num_threads() == 1


@pytest.mark.parametrize(("shape", "wrong"), [("3, 4", "the same rows"), ("9000, 4", "the given")])
def test_a_row_wise_kernel_that_drops_late_rows_is_reported(related, plant, shape, wrong):
    def kernel(x, dim, half_to_float):
        y = x.exp() / x.exp().sum(dim, keepdim=True)
        y[4096:] = 0
        return y

    plant("_softmax", kernel)
    verdict = related("size", f"input x: float32[{shape}]\ny = torch.softmax(x, 1)")
    assert f"The result of {wrong}" in verdict.message


@pytest.mark.parametrize(
    "call",
    [
        "torch.nn.BatchNorm1d(4)(x)",
        "torch.triu(x, -20)",
        "torch.renorm(x, 2, 0, 30.0)",
        "torch.nn.AdaptiveAvgPool1d(3)(x)",
        "torch.fft.hfft(x)",
        "torch.nn.functional.mse_loss(x, x)",
    ],
)
def test_rows_that_depend_on_each_other_or_on_their_place_are_left_alone(related, call):
    verdict = related("size", f"input x: float32[3, 4] grad\ny = {call}\nrun backward()")
    assert verdict.tested and not verdict.fault


def test_rows_that_depend_on_each_other_only_where_they_match_are_not_independent(related):
    sources = "input x: bfloat16[495] = normal(seed=5)\ninput y: bfloat16[5, 4, 495, 5]\n"
    assert not related("size", sources + "z = torch.isin(x, y)").fault
