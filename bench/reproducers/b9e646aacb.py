# [dynamo] mul_ + mul with inputs that share storage: AssertionError: False != True
import torch


def f(x, y, z):
    y.mul_(x)
    return torch.mul(z, 2)


base1 = torch.tensor([-0.25035664])
x = torch.tensor(1.0).requires_grad_()
y = base1[0]
z = base1[:]
f(x, y, z).sum().backward()  # This works.
compiled = torch.compile(f, backend="eager")
base1 = torch.tensor([-0.25035664])
x = torch.tensor(1.0).requires_grad_()
y = base1[0]
z = base1[:]
compiled(x, y, z).sum().backward()
