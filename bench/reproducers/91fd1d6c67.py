# [dynamo] __rshift__: RuntimeError: rshift: Expected input tensor to have an integral dtype. Got
# torch.bool
import torch


def f(x, y):
    return x >> y


x = torch.tensor([True]).reshape(1, 1, 1)
y = torch.tensor(1, dtype=torch.int16)
f(x, y)  # This works.
torch.compile(f, backend="eager")(x, y)
