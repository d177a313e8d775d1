"""A fresh tensor and a view of its reinterpreted bits, returned together, no longer share memory
after Inductor.
"""

import torch


def model(words):
    fresh = words.clone()
    halves = fresh.view(torch.int16).t()
    halves.neg_()
    return fresh, halves


def example_inputs() -> tuple:
    return (torch.arange(6, dtype=torch.int32).reshape(2, 3),)
