# [eager, out-strided] lu: wrong values
import torch


def with_gaps(x):
    """A slice of a larger tensor, of which no two axes can be merged."""
    larger = x.new_full([*(n + (n > 1) for n in x.shape), 2], 3)
    return larger[(*(slice(n) for n in x.shape), 1)]


def f(x):
    a, b, c = torch.linalg.lu(x)
    return a, b, c


torch.manual_seed(0)
x = torch.randn(2, 4, 5, 3)
expected = f(x)
actual = tuple(map(with_gaps, expected))
torch.linalg.lu(x, out=actual)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True, check_dtype=False)
