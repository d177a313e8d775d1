# [eager, vmap] grid_sample: internal-assertion at BatchRulesHelper.cpp:119
import torch
import torch.nn.functional as F


def f(x, y):
    return F.grid_sample(y, x)


torch.manual_seed(0)
x = torch.randn(4, 3, 5, 2)
y = torch.randn(4, 3, 5, 6)
x = torch.stack([x] * 2, 1)
y = torch.stack([y] * 2, -1)
torch.stack([f(x.select(1, n), y.select(-1, n)) for n in range(2)], 1)  # This works.
torch.vmap(f, (1, -1), 1)(x, y)
