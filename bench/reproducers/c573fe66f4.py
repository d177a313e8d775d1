# [eager] fractional_max_pool2d_with_indices: internal-assertion at FractionalMaxPool2d.cpp:240
import torch
import torch.nn.functional as F

x = torch.tensor([-0.22, 0.15, 0.67, -0.51]).reshape(1, 1, 2, 2).requires_grad_()
a, _ = F.fractional_max_pool2d_with_indices(
    x, [0, 0], output_size=None, output_ratio=[0.5, 0.5], return_indices=True, _random_samples=None
)
a.sum().backward()
