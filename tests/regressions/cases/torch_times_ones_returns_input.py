"""Inductor returns the input's own storage for a multiplication by a ones tensor, where eager
allocates a new tensor.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x * torch.ones_like(x)


def example_inputs() -> tuple:
    return (torch.tensor([1.0, 2.0, 3.0]),)
