# [inductor] mm + add: wrong values
import torch


def f(x, y, z):
    a = torch.mm(y, z)
    return torch.add(a, x, alpha=0.1)


x = torch.tensor(-0.31)
y = torch.tensor([[-0.79]])
z = torch.tensor([[-0.31, -0.71]])
expected = f(x, y, z)
actual = torch.compile(f)(x, y, z)
float64 = f(x.double(), y.double(), z.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
