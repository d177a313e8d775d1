import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

ATTENTION = "torch.nn.functional.scaled_dot_product_attention(x, x, x)"
CALLS = {
    "gelu": (F, "torch.nn.functional.gelu(x)"),
    "scaled_dot_product_attention": (F, ATTENTION),
    "pad": (F, "torch.nn.functional.pad(x, [1, 1])"),
}


@pytest.mark.parametrize(
    ("relation", "operator", "mode", "is_on"),
    [
        ("onednn", "gelu", "", lambda: not torch.backends.mkldnn.enabled),
        ("onednn", "gelu", "without_onednn()", lambda: not torch.backends.mkldnn.enabled),
        ("threads", "gelu", "", lambda: torch.get_num_threads() > 1),
        ("threads", "gelu", "threads(count=3)", lambda: torch.get_num_threads() > 1),
        ("attention", "scaled_dot_product_attention", "", torch.backends.cuda.flash_sdp_enabled),
        ("deterministic", "pad", "", torch.are_deterministic_algorithms_enabled),
        ("inference", "gelu", "inference_mode()", torch.is_inference_mode_enabled),
        ("dispatch-mode", "gelu", "dispatch_mode()", is_in_torch_dispatch_mode),
    ],
)
def test_a_kernel_that_is_wrong_in_one_setting_is_reported(
    related, monkeypatch, relation, operator, mode, is_on
):
    home, call = CALLS[operator]
    text = f"input x: float32[2, 2, 4, 8]\ny = {call}\n" + (mode and f"under {mode}")
    healthy = related(relation, text)
    assert healthy.tested and not healthy.fault
    right = getattr(home, operator)
    monkeypatch.setattr(home, operator, lambda *args: right(*args) + is_on())
    assert related(relation, text).fault
