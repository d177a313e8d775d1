# [dynamo, dynamic] math.trunc + softmax + dim=: AssertionError: Guard failed on the same frame it
# was created. This is a bug - please ...
import math
import torch


def f(x0, x1):
    return x1.softmax(dim=math.trunc(-3 / len(x0)))


torch.manual_seed(0)
x0 = torch.randn(4, 4, 4)
x1 = torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]).reshape(3, 1, 3)
f(x0, x1)  # This works.
torch.compile(f, backend="eager", dynamic=True)(x0, x1)
