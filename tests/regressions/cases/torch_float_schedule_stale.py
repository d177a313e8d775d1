"""A Python float that grows on each call stops updating where it is an operator's parameter, from
the third compiled call on.
"""

import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.width = 0.25

    def forward(self, x, y):
        width = self.width
        self.width = width + 0.5
        return F.huber_loss(x * width, y, reduction="none", delta=width + 0.125)


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(3, 5, generator=g), torch.randn(3, 5, generator=g))
