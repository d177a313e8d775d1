# [eager] index_reduce: internal-assertion at Loops.h:351; needs an extent of 1 and float16
import torch

x = torch.full((2,), 0)
y = torch.tensor([[1.0, 2.0]], dtype=torch.float16)
z = torch.tensor([[3.0]], dtype=torch.float16)
torch.index_reduce(z, 1, x, y, "prod", include_self=True)
