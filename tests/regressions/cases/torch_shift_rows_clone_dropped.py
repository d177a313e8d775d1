"""Inductor drops a protective clone, so shifting rows in place reads rows it has already
overwritten.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        saved = x[:3].clone()
        x[2:].copy_(saved)
        return x * 2.0


def example_inputs() -> tuple:
    return (torch.arange(40.0).reshape(5, 8),)
