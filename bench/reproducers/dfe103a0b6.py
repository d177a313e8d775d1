# [eager, out-strided] narrow_copy: narrow_copy(x, 0, start=0, length=2) gives wrong values
import torch


def with_gaps(x):
    """A slice of a larger tensor, of which no two axes can be merged."""
    larger = x.new_full([*(n + (n > 1) for n in x.shape), 2], 3)
    return larger[(*(slice(n) for n in x.shape), 1)]


def f(x):
    return torch.narrow_copy(x, 0, start=0, length=2)


x = torch.tensor([1.0, 2.0])
expected = f(x)
actual = with_gaps(expected)
torch.narrow_copy(x, 0, start=0, length=2, out=actual)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True, check_dtype=False)
