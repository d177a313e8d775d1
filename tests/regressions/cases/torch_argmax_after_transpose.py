"""Inductor reports a flat argmax in memory order when a pointwise op sits on a permuted view."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return (x.permute(1, 0) * 3.0).argmax()


def example_inputs() -> tuple:
    return (torch.tensor([[0.0, 1.0, 9.0], [2.0, 3.0, 4.0]]),)
