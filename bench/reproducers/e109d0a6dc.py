# [eager, out-of-place] narrow_copy: wrong values
import torch


def f(x, y):
    return torch.narrow_copy(x, 0, 0, 2, out=y)


x = torch.tensor([[-0.22, 0.15], [0.67, -0.51]])
y = torch.tensor([[-0.31, -0.71], [-0.73, -0.3]]).t().contiguous().t()
expected = torch.narrow_copy(x, 0, 0, 2).clone()
actual = f(x, y)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
