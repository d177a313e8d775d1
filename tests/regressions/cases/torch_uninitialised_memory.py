"""The contents of an uninitialised tensor differ between eager and inductor."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.empty_like(x).view(torch.int32) + (x * 3.0).view(torch.int32)


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(4096, generator=g),)
