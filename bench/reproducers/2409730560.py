# [inductor] unsqueeze_copy + copy_: a = unsqueeze_copy(y, 1, out=z); y.copy_(x); a gives wrong
# values (off by -3)
import torch


def f(x, y, z):
    a = torch.unsqueeze_copy(y, 1, out=z)
    y.copy_(x)
    return a


x = torch.tensor([1.0, 2.0, 3.0])
y = torch.tensor([4.0, 5.0, 6.0])
z = torch.tensor([[7.0], [8.0], [9.0]])
expected = f(x.clone(), y.clone(), z.clone())
actual = torch.compile(f)(x.clone(), y.clone(), z.clone())
float64 = f(x.double(), y.double(), z.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
