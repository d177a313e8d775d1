"""A gradient hook put on an intermediate tensor after a graph break is skipped for the uses
compiled before the break.
"""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        hidden = x.sin()
        out = hidden * 3
        torch._dynamo.graph_break()
        if hidden.requires_grad:
            hidden.register_hook(lambda grad: None if grad is None else -grad)
        return out


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(5, generator=g),)
