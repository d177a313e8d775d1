# [dynamo] mul under while_loop: AssertionError: outs_to_grad length (2) != tangents length (0)
import torch


def body(x):
    return torch.mul(x, 0).clone()


def f(x):
    trip = lambda i, x, _: (i + 5, x * 0.5, body(x))
    goes_on = lambda i, *_: i < 1
    return torch.while_loop(goes_on, trip, (torch.tensor(0), x.clone(), body(x)))[-1]


x = torch.tensor(complex(0.2, -1.3), dtype=torch.complex128).requires_grad_()
body(x).sum().real.backward()  # This works.
torch.compile(f, backend="eager", fullgraph=True)(x).sum().real.backward()
