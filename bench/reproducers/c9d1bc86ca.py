# [inductor] __getitem__ under while_loop: wrong gradient
import torch


def body(x):
    return x[:, [0, 0], :].clone()


def f(x):
    trip = lambda i, x, _: (i + 5, x * 0.5, body(x))
    goes_on = lambda i, *_: i < 1
    return torch.while_loop(goes_on, trip, (torch.tensor(2), x.clone(), body(x)))[-1]


torch.manual_seed(0)
x = torch.randn(4, 1, 6).requires_grad_()
outputs = body(x)
outputs.backward((torch.arange(outputs.numel()) * 3 % 7 + 1).view_as(outputs) / 4)
expected, x.grad = x.grad, None
outputs = torch.compile(f, fullgraph=True)(x)
outputs.backward((torch.arange(outputs.numel()) * 3 % 7 + 1).view_as(outputs) / 4)
actual = x.grad
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
