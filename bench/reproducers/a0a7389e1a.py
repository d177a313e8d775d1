# [eager] topk under vmap: internal-assertion at BatchRulesReduceOps.cpp:235
import torch


def body(x):
    a, _ = torch.topk(x, 0)
    return a


def f(x):
    return torch.vmap(body, (0,), randomness="different")(torch.stack([x, x], 0))


x = torch.tensor(-0.25)
f(x)
