# [aot_eager] relu + mul_ + add_: a = y.relu(); a.mul_(x); y.add_(1); a gives a wrong gradient
import torch


def f(x, y):
    a = y.relu()
    a.mul_(x)
    y.add_(1)
    return a


x = torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]).requires_grad_()
y = torch.tensor([[7.0, 8.0], [9.0, 10.0], [11.0, 12.0]])
f(x, y).backward(torch.tensor([[0.25, 1.0], [1.75, 0.75], [1.5, 0.5]]))
expected, x.grad = x.grad, None
x = torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]).requires_grad_()
y = torch.tensor([[7.0, 8.0], [9.0, 10.0], [11.0, 12.0]])
torch.compile(f, backend="aot_eager")(x, y).backward(
    torch.tensor([[0.25, 1.0], [1.75, 0.75], [1.5, 0.5]])
)
actual = x.grad
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
