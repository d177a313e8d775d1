# [eager] index_put: internal-assertion at IndexKernelUtils.h:8
import torch

x = torch.tensor([-0.78, 1.0]).reshape(2, 1, 1)
y = torch.tensor([-0.25, 0.74]).reshape(2, 1, 1)
y.index_put([], x)
