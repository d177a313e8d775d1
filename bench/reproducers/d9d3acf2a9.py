# [eager] prod under jvp: internal-assertion at autograd_meta.cpp:159
import torch


def body(x):
    return torch.prod(x, 0, dtype=torch.bool)


def f(x):
    return torch.func.jvp(body, (x,), (torch.tensor(0.25),))


x = torch.tensor(0.066)
f(x)
