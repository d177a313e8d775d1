# [inductor] reshape + flip + copy_: a = x.reshape([3, 8, 1]); b = a.flip(0); a.copy_(b) gives wrong
# values
import torch


def f(x):
    a = x.reshape((3, 8, 1))
    b = a.flip(0)
    a.copy_(b)


torch.manual_seed(0)
x = torch.randn(24)
f(x)
expected = x
torch.manual_seed(0)
x = torch.randn(24)
torch.compile(f)(x)
actual = x
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
