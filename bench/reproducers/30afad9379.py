# [inductor] mm + add: add(z, x @ y, alpha=10.0) gives wrong values, as if add had alpha=1.0
import torch


def f(x, y, z):
    a = torch.mm(x, y)
    return torch.add(z, a, alpha=10.0)


x = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
y = torch.tensor([[5.0, 6.0], [7.0, 8.0]])
z = torch.tensor([[9.0, 10.0], [11.0, 12.0]])
expected = f(x, y, z)
actual = torch.compile(f)(x, y, z)
float64 = f(x.double(), y.double(), z.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
