"""Inductor draws different random numbers than eager from the same seed."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x + torch.rand_like(x)


def example_inputs() -> tuple:
    return (torch.zeros(6),)
