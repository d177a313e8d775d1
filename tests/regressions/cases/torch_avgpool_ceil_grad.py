"""Inductor's avg_pool2d gradient uses the full kernel area for windows that overhang under
ceil_mode.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.nn.functional.avg_pool2d(x, 2, 2, ceil_mode=True)


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(1, 1, 3, 5, generator=g),)
