# [inductor] avg_pool1d: wrong gradient
import torch


def f(x):
    return torch.avg_pool1d(x, 3, stride=3, padding=1, ceil_mode=True)


torch.manual_seed(0)
x = torch.randn(1, 1, 15).repeat_interleave(2, -1)[..., ::2].requires_grad_()
f(x).backward(torch.tensor([0.25, 1.0, 1.75, 0.75, 1.5, 0.5]).reshape(1, 1, 6))
expected, x.grad = x.grad, None
torch.compile(f)(x).backward(torch.tensor([0.25, 1.0, 1.75, 0.75, 1.5, 0.5]).reshape(1, 1, 6))
actual = x.grad
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
