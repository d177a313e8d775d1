"""Of three writes to an input, Inductor loses the index_fill_ in the middle when a masked
assignment follows.
"""

import torch


def model(grid, rows):
    grid.mul_(3.0)
    grid.index_fill_(0, rows, -7.0)
    grid[grid > 1.0] = 0.5
    return grid


def example_inputs() -> tuple:
    return torch.arange(1.0, 7.0).reshape(3, 2), torch.tensor([1])
