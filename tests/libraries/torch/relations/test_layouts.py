import torch

STRIDED = "input x: float32[3, 4] strides(1, 3)\ny = torch.cumsum(x, 0)"


def test_a_kernel_that_ignores_strides_is_reported(related, monkeypatch):
    assert related("contiguous", STRIDED).tested and not related("contiguous", STRIDED).fault
    cumsum = torch.cumsum

    def ignoring_strides(x, axis):
        flat = x.as_strided(x.shape, (x.shape[1], 1)) if x.dtype == torch.float32 else x
        return cumsum(flat, axis)

    monkeypatch.setattr(torch, "cumsum", ignoring_strides)
    assert "by contiguous inputs, and by strided inputs" in related("contiguous", STRIDED).message
