# [inductor] permute + copy_ + add_: wrong values
import torch


def f(x, y, z):
    a = torch.permute(x, [0])
    b = y.copy_(a)
    c = x.add_(z)
    return x, b, c


x = torch.tensor([-0.31, -0.71])
y = torch.tensor([-0.31, -0.71])
z = torch.tensor([-0.79])
expected = f(x.clone(), y.clone(), z.clone())[1]
actual = torch.compile(f)(x.clone(), y.clone(), z.clone())[1]
float64 = f(x.double(), y.double(), z.double())[1]
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
