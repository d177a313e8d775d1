"""Inductor loses uint8 wrap-around after abs, so a negated value is summed as a negative number."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        y = torch.neg(torch.abs(x))
        return torch.cat((y, y)).sum()


def example_inputs() -> tuple:
    return (torch.tensor([3, 10, 77], dtype=torch.uint8),)
