"""Resizing makes equal values that the compiled form rounds differently, so argmin picks another of
them.
"""

import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x):
        return F.interpolate(x, size=(23, 29), mode="bilinear").argmin(-1)


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(1, 2, 3, 2, generator=g),)
