# [inductor] ones_like + mul: wrong aliasing
import torch


def f(x, y):
    a = torch.ones_like(x)
    return torch.mul(y, a)


x = torch.tensor(-0.25)
y = torch.tensor(-1.6)
expected = f(x, y)
y.fill_(7)  # This changes the result only if the two overlap.
x = torch.tensor(-0.25)
y = torch.tensor(-1.6)
actual = torch.compile(f)(x, y)
y.fill_(7)  # This changes the result only if the two overlap.
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
