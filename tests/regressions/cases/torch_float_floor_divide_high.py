"""Inductor's floating-point floor division is one too high where the quotient rounds up to a whole
number.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, x, width):
        return x // width


def example_inputs() -> tuple:
    return (
        torch.tensor([2.0, 4.0, 8.0, 2.5], dtype=torch.float64),
        torch.tensor([0.2, 0.4, 0.1, 1.0], dtype=torch.float64),
    )
