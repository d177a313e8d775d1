# [inductor] clone + __setitem__: a = y.clone(); y[x] = a gives wrong values
import torch


def f(x, y):
    a = y.clone()
    y[x] = a


x = torch.tensor([1, 3, 2, -4])
y = torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]])
f(x, y)
expected = y
x = torch.tensor([1, 3, 2, -4])
y = torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]])
torch.compile(f)(x, y)
actual = y
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
