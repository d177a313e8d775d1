# [eager] renorm: internal-assertion at AccumulateType.cpp:23
import torch

x = torch.tensor([[0]], dtype=torch.uint16)
x.renorm(1, 0, 1.0)
