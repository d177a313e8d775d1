# [inductor] matmul + add + softmax: IndexError: Dimension out of range (expected to be in range of
# [-1, 0], but got -2)
import torch


def f(x0, x1, x2, x3):
    a = x0.permute([0, 2, 1, 3])
    b = x1.permute([0, 2, 1, 3])
    c = x2.permute([0, 2, 1, 3])
    d = b.permute([0, 1, 3, 2])
    e = torch.matmul(a, d)
    g = torch.add(e, x3)
    h = g.softmax(dim=-1)
    j = h.matmul(c)
    return j, b, c


torch.manual_seed(0)
x0 = torch.randn(2, 3, 4, 5)
x1 = torch.randn(2, 3, 4, 5)
x2 = torch.randn(2, 3, 4, 5)
x3 = torch.tensor([1.0, 2.0, 3.0])
f(x0, x1, x2, x3)  # This works.
torch.compile(f)(x0, x1, x2, x3)
