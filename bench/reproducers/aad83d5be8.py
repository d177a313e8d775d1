# [eager] grid_sampler_2d: crash (SIGSEGV)
import torch

x = torch.tensor([float("inf"), float("inf")], dtype=torch.float64).reshape(1, 1, 1, 2)
y = torch.tensor([-2.3], dtype=torch.float64).reshape(1, 1, 1, 1).requires_grad_()
torch.grid_sampler_2d(y, x, 0, 2, False).sum().backward()
