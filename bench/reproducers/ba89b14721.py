# [eager, compressed] add: add(x, y, alpha=0.5) gives wrong values
import torch


def f(x, y):
    return torch.add(x, y, alpha=0.5)


x = torch.tensor([[0.43, -1.7, -0.86], [-0.1, -0.27, -0.85]]).to_sparse(layout=torch.sparse_csc)
y = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
expected = f(x.to_dense(), y).to_dense()
actual = f(x, y).to_dense()
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
