# [eager] max_pool2d: crash (SIGABRT)
# The heap is corrupted, which the allocator notices in most runs but not in all.
import torch
import torch.nn.functional as F

torch.manual_seed(0)
x = torch.randn(3, 4, 2, 5).requires_grad_()
F.max_pool2d(
    x,
    kernel_size=2,
    stride=2,
    ceil_mode=True,
    padding=[1, 0],
    dilation=[3, 1],
    return_indices=False,
).sum().backward()
