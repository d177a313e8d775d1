"""With repeated indices a different write wins in eager and in inductor."""

import torch


class Model(torch.nn.Module):
    def forward(self, x, i, v):
        return x.index_put((i,), v)


def example_inputs() -> tuple:
    return (
        torch.zeros(3),
        torch.tensor([[0, 1], [1, 2]]),
        torch.tensor([[1.0, 2.0], [3.0, 4.0]]).t(),
    )
