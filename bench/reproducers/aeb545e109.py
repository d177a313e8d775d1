# [inductor] argmax: wrong values (zeros); needs uint8
import torch


def f(x):
    a = torch.argmax(x)
    return x, a


x = torch.tensor([[0, 1, 1, 0, 1, 1, 1, 1], [1, 1, 1, 0, 0, 1, 0, 0]], dtype=torch.uint8)
expected = f(x)[1]
actual = torch.compile(f)(x)[1]
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
