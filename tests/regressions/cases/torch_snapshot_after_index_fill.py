"""A clone taken between an index_fill_ and another write shows the second write too."""

import torch


def model(x, where):
    x.index_fill_(0, where, 9.0)
    before = x.clone()
    x.neg_()
    return before


def example_inputs() -> tuple:
    return torch.arange(1.0, 5.0), torch.tensor([2])
