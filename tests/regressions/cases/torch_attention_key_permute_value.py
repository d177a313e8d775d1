"""Inductor's attention fusion takes any key permutation for the usual transpose and returns wrong
values.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, q, k, v):
        scores = q.permute(0, 2, 1, 3) @ k.permute(0, 2, 3, 1)
        return (scores / 2.0).softmax(-1) @ v.permute(0, 2, 1, 3)


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (
        torch.randn(1, 4, 4, 4, generator=g),
        torch.randn(1, 4, 4, 4, generator=g),
        torch.randn(1, 4, 4, 4, generator=g),
    )
