"""Inductor's float16 gradient of amax over a fused product is not finite although the forward value
is right.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, a, b):
        return (a * b).amax(1)


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(4, 12, generator=g).half(), torch.randn(4, 12, generator=g).half())
