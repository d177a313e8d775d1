# [eager] max_pool3d: crash (SIGABRT)
import torch
import torch.nn.functional as F

torch.manual_seed(0)
x = torch.randn(1, 1, 1, 128, 128).requires_grad_()
a, _ = F.max_pool3d(
    x,
    kernel_size=2,
    stride=[30000, 64, 64],
    ceil_mode=True,
    padding=1,
    dilation=[30000, 1, 1],
    return_indices=True,
)
a.sum().backward()
