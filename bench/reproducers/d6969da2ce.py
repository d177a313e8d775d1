# [aot_eager] unfold + copy_: a = x.unfold(0, size=0, step=4); a.copy_(y) gives wrong values (zeros)
import torch


def f(x, y):
    a = x.unfold(0, size=0, step=4)
    return a.copy_(y)


x = torch.tensor([1.0])
y = torch.tensor([2.0])
f(x, y)
expected = x
x = torch.tensor([1.0])
y = torch.tensor([2.0])
torch.compile(f, backend="aot_eager")(x, y)
actual = x
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
