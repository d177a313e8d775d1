# [eager, reverse-over-reverse] logit under gradients: x.logit(eps=0.25) gives a wrong second
# derivative; needs the value -0
import torch


def f(x):
    return x.logit(eps=0.25)


x = torch.full((3,), -0.0, dtype=torch.float64).requires_grad_()
torch.autograd.gradgradcheck(f, (x,))
