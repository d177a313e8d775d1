# [inductor] full + cumsum: IndexError: tuple index out of range
import torch


def f():
    a = torch.full([], 0)
    return torch.cumsum(a, 0)


f()  # This works.
torch.compile(f)()
