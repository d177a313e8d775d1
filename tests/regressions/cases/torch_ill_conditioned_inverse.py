"""The inverse of a nearly singular matrix magnifies a last-bit difference in its entries."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.linalg.inv(torch.softmax(x, 1))


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(6, 6, generator=g) * 1e-4,)
