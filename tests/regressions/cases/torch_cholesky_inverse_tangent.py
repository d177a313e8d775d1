"""Forward-mode AD gives a wrong tangent for cholesky_inverse of a non-diagonal factor."""

import torch


def model(x):
    return torch.cholesky_inverse(x.tril())


def example_inputs() -> tuple:
    torch.manual_seed(7)
    return ((torch.randn(3, 3, dtype=torch.float64) + 3 * torch.eye(3)).requires_grad_(),)
