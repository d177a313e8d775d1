"""A write through the result of inactive dropout reaches the input in eager but not when
compiled.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        torch.nn.functional.dropout(x, 0.25, training=False).neg_()
        return x + 1.0


def example_inputs() -> tuple:
    return (torch.tensor([1.0, 2.0, 3.0]),)
