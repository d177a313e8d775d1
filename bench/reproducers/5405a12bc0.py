# [eager] eigh: internal-assertion at MathBitsFallback.h:141
import torch

x = torch.tensor([0.28])
y = torch.tensor([[0.82]])
z = torch._neg_view(-torch.tensor([[0.79]])).detach()
_, a = torch.linalg.eigh(y, UPLO="L", out=(x, z))
