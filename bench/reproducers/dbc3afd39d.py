# [inductor] prod: AssertionError
import torch


def f(x):
    return torch.prod(x, 0, dtype=torch.bool)


x = torch.tensor([-2.3, -0.37])
f(x)  # This works.
torch.compile(f)(x)
