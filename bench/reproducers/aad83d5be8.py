# [eager] grid_sample: crash (SIGSEGV); needs an extent of 1 and the value -3.402823e+38
import torch
import torch.nn.functional as F

x = torch.tensor([1.0, 2.0, 3.0]).reshape(1, 1, 1, 3)
y = torch.full((1, 1, 1, 2), -3.4028234663852886e38).requires_grad_()
F.grid_sample(
    x, y, mode="bilinear", padding_mode="reflection", align_corners=False
).sum().backward()
