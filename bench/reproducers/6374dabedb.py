# [inductor] __rfloordiv__: x.__rfloordiv__(-1) gives wrong values; needs the value -0.05
import torch


def f(x):
    return (-1) // x


x = torch.full((2, 3), -0.05)
expected = f(x)
actual = torch.compile(f)(x)
float64 = f(x.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
