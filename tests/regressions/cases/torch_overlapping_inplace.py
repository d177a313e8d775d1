"""An in-place add whose operand overlaps the destination gives order-dependent results."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        x[:, 1:].add_(x[:, :-1])
        return x


def example_inputs() -> tuple:
    return (torch.ones(2, 4),)
