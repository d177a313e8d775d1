"""Negating spaced windows in place also wipes the elements that lie between them."""

import torch


def model(signal):
    signal.unfold(0, 2, 3).neg_()
    return signal


def example_inputs() -> tuple:
    return (torch.arange(1.0, 9.0),)
