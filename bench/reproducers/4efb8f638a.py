# [dynamo] __rpow__: x.__rpow__(-2.0) gives wrong values (NaN is lost)
import torch


def f(x):
    return (-2.0) ** x


x = torch.tensor([0.5, -0.3, 0.8])
expected = f(x)
actual = torch.compile(f, backend="eager")(x)
float64 = f(x.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
