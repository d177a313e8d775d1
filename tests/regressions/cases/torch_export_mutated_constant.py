"""Functionalising an export refuses a write to a tensor that is neither an input nor a buffer."""

import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stats = [torch.zeros(3), torch.ones(3)]

    def forward(self, x):
        return F.instance_norm(x, self.stats[0], self.stats[1])


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(2, 3, 5, generator=g),)
