# [eager, sparse] __pow__: x.__pow__(-1) gives wrong values
import torch


def thinned(x):
    """With zeros in a fixed two fifths of its places, so that a sparse tensor leaves some out."""
    return x.masked_fill((torch.arange(x.numel()) * 3 % 5 < 2).reshape(x.shape), 0)


def f(x):
    return x**-1


x = torch.tensor([1.0, 2.0, 3.0])
expected = f(thinned(x)).to_dense()
actual = f(thinned(x).to_sparse()).to_dense()
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
