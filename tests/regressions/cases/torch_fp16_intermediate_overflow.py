"""A float16 intermediate overflows in eager but not in the fused kernel, which keeps float32."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return (x * x) / x


def example_inputs() -> tuple:
    return (torch.tensor([300.0, 2.0, -500.0], dtype=torch.float16),)
