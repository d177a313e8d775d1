# [inductor] scatter_ + __ne__ + __setitem__: y.scatter_(1, x, 0); a = y.__ne__(3); y[a] = 1; a
# gives wrong values (zeros); needs the value 3
import torch


def f(x, y):
    y.scatter_(1, x, 0)
    a = y != 3
    y[a] = 1
    return a


x = torch.full((3, 4), 1)
y = torch.full((3, 2), 3.0)
expected = f(x.clone(), y.clone())
actual = torch.compile(f)(x.clone(), y.clone())
float64 = f(x, y.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
