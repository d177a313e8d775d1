# [inductor] mul_ + clone + repeat + select: an alias of another output in place of a copy
import torch


def f(x):
    x.mul_(2)
    a = x.clone()
    b = a.repeat([1, 1])
    c = a.select(0, 0)
    return b, c


x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
outputs = f(x.clone())
outputs[0].fill_(7)  # This changes the result only if the two overlap.
expected = outputs[1]
x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
outputs = torch.compile(f)(x.clone())
outputs[0].fill_(7)  # This changes the result only if the two overlap.
actual = outputs[1]
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
