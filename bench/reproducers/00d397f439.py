# [aot_eager] flatten + add_ + mul with inputs that share storage: RuntimeError: shape '[1]' is
# invalid for input of size 2
import torch


def f(x, y):
    a = x.flatten()
    x.add_(1)
    torch.mul(y, 2)
    return a


base1 = torch.tensor([-0.78416264, 1.0315424])
x = base1[:1].view(1, 1)
y = base1.view(1, 2)
f(x, y)  # This works.
compiled = torch.compile(f, backend="aot_eager")
base1 = torch.tensor([-0.78416264, 1.0315424])
x = base1[:1].view(1, 1)
y = base1.view(1, 2)
compiled(x, y)
