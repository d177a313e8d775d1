# [inductor] avg_pool2d: avg_pool2d(x, [3, 8], stride=[2, 8], ceil_mode=True) gives a wrong gradient
# (off by a factor of 0.25)
import torch
import torch.nn.functional as F


def f(x):
    return F.avg_pool2d(x, [3, 8], stride=[2, 8], ceil_mode=True)


torch.manual_seed(0)
x = torch.randn(5, 2, 3).requires_grad_()
f(x).backward(torch.tensor([0.25, 1.0, 1.75, 0.75, 1.5]).reshape(5, 1, 1))
expected, x.grad = x.grad, None
torch.compile(f)(x).backward(torch.tensor([0.25, 1.0, 1.75, 0.75, 1.5]).reshape(5, 1, 1))
actual = x.grad
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
