# [eager] ldexp: internal-assertion at Loops.h:311
import torch

x = torch.tensor(-0.22, dtype=torch.float64)
y = torch.tensor(5, dtype=torch.int32)
z = torch.tensor(0.28)
torch.ldexp(x, y, out=z)
