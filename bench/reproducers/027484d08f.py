# [dynamo, dynamic] scatter_add: RuntimeError: Cannot call numel() on tensor with symbolic
# sizes/strides
import torch


def f(x0, x1, x2, x3):
    return torch.scatter_add(x1, 0, x2, x0, out=x3)


x0 = torch.tensor([1.6])
x1 = torch.tensor([0.82, -0.74])
x2 = torch.tensor([0])
x3 = torch.tensor([1.6, -0.4])
f(x0.clone(), x1.clone(), x2.clone(), x3.clone())  # This works.
torch.compile(f, backend="eager", dynamic=True)(x0.clone(), x1.clone(), x2.clone(), x3.clone())
