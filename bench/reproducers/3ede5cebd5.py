# [aot_eager] sub_: wrong values
import torch


def f(x):
    x.sub_(1.0)


x = torch.tensor(0.89, dtype=torch.float64)
f(x)
expected = x
x = torch.tensor(0.89, dtype=torch.float64)
torch.compile(f, backend="aot_eager")(x)
actual = x
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
