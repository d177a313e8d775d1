"""Inductor widens a single-row int8 batched matmul to int64."""

import torch


class Model(torch.nn.Module):
    def forward(self, a, b):
        return torch.bmm(a, b)


def example_inputs() -> tuple:
    return (
        torch.tensor([[[1, 2, 3]], [[-1, 0, 2]]], dtype=torch.int8),
        torch.arange(12, dtype=torch.int8).reshape(2, 3, 2),
    )
