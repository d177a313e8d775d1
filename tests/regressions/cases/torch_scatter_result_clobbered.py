"""Inductor builds an out-of-place select_scatter inside its input, so a later fill_ of the input
destroys the result.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, x, row):
        y = x.select_scatter(row, 0, 1)
        x.fill_(-1.0)
        return y


def example_inputs() -> tuple:
    return (torch.arange(6.0).reshape(3, 2), torch.tensor([10.0, 20.0]))
