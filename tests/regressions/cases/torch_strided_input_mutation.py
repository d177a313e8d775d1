"""After an in-place update of a strided input, the traced as_strided reads different elements than
eager.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        x.mul_(2.0)
        return x.as_strided((3,), (3,)) + 0.5


def example_inputs() -> tuple:
    return (torch.arange(24.0)[::3],)
