# [inductor, dynamic] adaptive_avg_pool2d: TypeError: cannot determine truth value of Relational:
# (((2*s4 + 1)//s4)) > 25
import torch
import torch.nn.functional as F


def f(x):
    return F.adaptive_avg_pool2d(x, [None, None])


x = torch.tensor([-2.3, -0.37, -1.1, 1.0, -0.88, -1.3, -0.62, -0.87, -1.3]).reshape(3, 3, 1)
f(x)  # This works.
torch.compile(f, dynamic=True)(x)
