"""A rounding difference in a float32 sum becomes a whole unit after floor."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.floor(x.sum(1))


def example_inputs() -> tuple:
    return (
        torch.stack(
            [
                torch.full((n * 10,), 1.0 / n).repeat(60 // n)
                for n in (3, 5, 6, 10, 12, 15, 20, 30, 60)
            ]
        ),
    )
