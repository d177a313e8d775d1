# [eager] index_put under vmap: internal-assertion at BatchRulesScatterOps.cpp:47
import torch


def body(x, y):
    return torch.index_put(x, [], y)


def f(x, y):
    return torch.vmap(body, (None, -1), randomness="different")(x, torch.stack([y, y], -1))


x = torch.tensor(-2.3)
y = torch.tensor(0.55)
f(x, y)
