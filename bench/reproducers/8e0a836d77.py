# [inductor] std_mean: wrong values
import torch


def f(x):
    _, a = torch.std_mean(x)
    return a


x = torch.zeros(0)
expected = f(x)
actual = torch.compile(f)(x)
float64 = f(x.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
