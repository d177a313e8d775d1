"""With two arguments in one storage and a write to the first, a returned slice of the second starts
in the wrong place.
"""

import torch


def model(whole, tail):
    whole.neg_()
    return tail[:2]


def example_inputs() -> tuple:
    whole = torch.arange(1.0, 9.0)
    return whole, whole[3:]
