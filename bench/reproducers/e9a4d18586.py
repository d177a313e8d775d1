# [eager, out-strided] ihfft2: ihfft2(x, dim=0) gives wrong values
import torch


def with_gaps(x):
    """A slice of a larger tensor, of which no two axes can be merged."""
    larger = x.new_full([*(n + (n > 1) for n in x.shape), 2], 3)
    return larger[(*(slice(n) for n in x.shape), 1)]


def f(x):
    return torch.fft.ihfft2(x, dim=0)


torch.manual_seed(0)
x = torch.randn(2, 3, 4)
expected = f(x)
actual = with_gaps(expected)
torch.fft.ihfft2(x, dim=0, out=actual)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True, check_dtype=False)
