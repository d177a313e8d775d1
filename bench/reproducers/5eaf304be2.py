# [eager] ctc_loss: crash (SIGABRT)
import torch
import torch.nn.functional as F

x0 = torch.tensor([0.066, 0.047]).reshape(1, 2, 1).requires_grad_()
x1 = torch.tensor([[8, 8, -5], [-4, -4, -3]], dtype=torch.int32)
x2 = torch.tensor([0, 1])
x3 = torch.tensor([1, 3])
F.ctc_loss(x0, x1, x2, x3, reduction="sum", zero_infinity=False).sum().backward()
