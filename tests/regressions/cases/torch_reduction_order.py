"""A float32 sum with heavy cancellation depends on the order of accumulation."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.sum()


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    v = torch.randn(1000, generator=g) * 1e4
    return (torch.cat((v, -v.flip(0))),)
