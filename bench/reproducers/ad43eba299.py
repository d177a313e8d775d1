# [aot_eager] embedding_bag: RuntimeError: Attempting to broadcast a dimension of length 2 at -2!
# Mismatching argument at index 1 had ...
import torch
import torch.nn.functional as F


def f(x0, x1, x2, x3):
    return F.embedding_bag(x0, x3, offsets=x2, mode="sum", sparse=True, per_sample_weights=x1)


x0 = torch.full((2,), 0)
x1 = torch.tensor([1.0, 2.0])
x2 = torch.full((4,), 0)
x3 = torch.tensor([[3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]).requires_grad_()
f(x0, x1, x2, x3).sum().backward()  # This works.
torch.compile(f, backend="aot_eager")(x0, x1, x2, x3).sum().backward()
