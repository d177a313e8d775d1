"""Inductor's attention fusion normalises over the last axis even when softmax asks for another."""

import torch


class Model(torch.nn.Module):
    def forward(self, q, k, v):
        return ((q @ k.transpose(-2, -1)) / 2.0).softmax(-2) @ v


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (
        torch.randn(1, 2, 4, 4, generator=g),
        torch.randn(1, 2, 4, 4, generator=g),
        torch.randn(1, 2, 4, 4, generator=g),
    )
