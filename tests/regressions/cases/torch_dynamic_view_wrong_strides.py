"""With dynamic shapes, a returned view of an input takes the strides of a transposed write to that
input.
"""

import torch


def model(grid):
    columns = grid.t()
    columns.masked_fill_(columns < 2.0, -1.0)
    return grid.view(grid.shape)


def example_inputs() -> tuple:
    return (torch.arange(6.0).reshape(2, 3),)
