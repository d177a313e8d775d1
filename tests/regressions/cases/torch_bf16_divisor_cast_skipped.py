"""A fused kernel skips the cast of a divisor to bfloat16, which moves the quotient by a
last place.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, x, y):
        return (x / y.bfloat16()[:, None]).float()


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(8, 33, generator=g).bfloat16(), torch.randn(8, generator=g))
