# [eager, sparse] mul: x * y gives wrong values; needs an extent of 1
import torch


def uncoalesced(values):
    """Each element is there twice, and the second time it is zero."""
    sparse = values.to_sparse()
    places = torch.cat([sparse.indices(), sparse.indices()], 1)
    twice = torch.cat([sparse.values(), torch.zeros_like(sparse.values())])
    return torch.sparse_coo_tensor(places, twice, values.shape, check_invariants=True)


def f(x, y):
    return x.mul(y)


x = torch.tensor([1.0, 2.0])
y = uncoalesced(torch.tensor([0.28]))
expected = f(x, y.to_dense()).to_dense()
actual = f(x, y).to_dense()
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
