# [eager] spdiags: crash (SIGSEGV)
import torch

x = torch.tensor([0, -2])
y = torch.tensor([[-1], [-5]])
torch.sparse.spdiags(y, x, [1, 1])
