"""Rounding creates a bfloat16 tie in eager that the fused kernel never sees, so argmax picks
another index.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, a, b):
        return (a + b).argmax()


def example_inputs() -> tuple:
    return (
        torch.tensor([256.0, 256.0, 256.0], dtype=torch.bfloat16),
        torch.tensor([0.25, 0.5, 0.75], dtype=torch.bfloat16),
    )
