"""Forward mode nested in forward mode gives a wrong second derivative of layer norm."""

import torch


def model(x):
    return torch.nn.functional.layer_norm(x, x.shape[-1:])


def example_inputs() -> tuple:
    torch.manual_seed(7)
    return ((torch.randn(2, 4, dtype=torch.float64)).requires_grad_(),)
