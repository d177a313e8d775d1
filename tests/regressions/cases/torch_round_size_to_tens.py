"""With dynamic shapes, rounding an extent to tens returns the extent unchanged."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x / round(x.shape[1], -1)


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(2, 17, generator=g),)
