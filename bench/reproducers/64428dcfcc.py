# [eager] narrow under jvp: internal-assertion at autograd_meta.cpp:257
import torch


def body(x, y):
    return torch.narrow(y, 0, x, 0)


def f(x, y):
    return torch.func.jvp(lambda y: body(x, y), (y,), (torch.tensor([0.25]),))


x = torch.tensor(0)
y = torch._neg_view(-torch.tensor([-2.3])).detach()
f(x, y)
