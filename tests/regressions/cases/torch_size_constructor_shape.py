"""Dynamo turns a torch.Size passed to the legacy constructor into data, changing the result's
shape.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.Tensor(x.shape).fill_(2.0)


def example_inputs() -> tuple:
    return (torch.zeros(3, 5),)
