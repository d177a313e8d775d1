"""Inductor's tiled reduction stores a whole vector for a partial last block, overwriting the next
row.
"""

import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x):
        y = F.gelu(x)
        left = F.pad(y, (0, 0, 0, 0, 0, 18), value=1.0)
        right = F.pad(y.permute(3, 2, 1, 0), (0, 0, 0, 18), value=1.0)
        return left @ right


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(1, 8, 26, 26, generator=g).to(memory_format=torch.channels_last),)
