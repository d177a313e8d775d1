"""Under torch.func.grad, Dynamo ignores a straight-through estimator's own backward."""

import torch


class RoundThrough(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.round()

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def backward(ctx, upstream):
        return upstream


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.func.grad(lambda t: (RoundThrough.apply(t) * 3).sum())(x)


def example_inputs() -> tuple:
    g = torch.Generator().manual_seed(7)
    return (torch.randn(5, generator=g),)
