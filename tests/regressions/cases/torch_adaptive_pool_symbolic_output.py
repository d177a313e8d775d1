"""With dynamic shapes, Inductor fails to lower adaptive pooling to another tensor's extents."""

import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x, like):
        return F.adaptive_avg_pool2d(x, like.shape)


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(1, 2, 11, 13, generator=g), torch.randn(4, 5, generator=g))
