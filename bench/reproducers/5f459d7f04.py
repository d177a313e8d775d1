# [aot_eager] igammac_: RuntimeError: one of the variables needed for gradient computation has been
# modified by an inplace operation: ...
import torch


def f(x, y):
    return y.igammac_(x)


x = torch.tensor(0.88).requires_grad_()
y = torch.tensor([-0.25, 0.74])
f(x, y).sum().backward()  # This works.
x = torch.tensor(0.88).requires_grad_()
y = torch.tensor([-0.25, 0.74])
torch.compile(f, backend="aot_eager")(x, y).sum().backward()
