"""Inductor fails to compile cumsum of a zero-dimensional constant made in the graph."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x * x.new_full((), 3.0).cumsum(-1)


def example_inputs() -> tuple:
    return (torch.tensor([1.0, 2.0]),)
