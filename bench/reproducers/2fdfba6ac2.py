# [eager, out-strided] sort: wrong values; needs uint8
import torch


def with_gaps(x):
    """A slice of a larger tensor, of which no two axes can be merged."""
    larger = x.new_full([*(n + (n > 1) for n in x.shape), 2], 3)
    return larger[(*(slice(n) for n in x.shape), 1)]


def f(x):
    a, b = torch.sort(x)
    return a, b


x = torch.randint(0, 9, (32768,), generator=torch.Generator().manual_seed(0)).to(torch.uint8)
expected = f(x)
actual = tuple(map(with_gaps, expected))
torch.sort(x, out=actual)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True, check_dtype=False)
