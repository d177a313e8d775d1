# [inductor] multiply: x.multiply(1) gives an alias of an input in place of a copy
import torch


def f(x):
    return x.multiply(1)


x = torch.tensor([1.0, 2.0])
expected = f(x)
x.fill_(7)  # This changes the result only if the two overlap.
x = torch.tensor([1.0, 2.0])
actual = torch.compile(f)(x)
x.fill_(7)  # This changes the result only if the two overlap.
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
