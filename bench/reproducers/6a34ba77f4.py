# [eager] GroupNorm: crash (SIGSEGV)
import torch


torch.manual_seed(0)
groupnorm_0 = torch.nn.GroupNorm(1, 2, 1.0, bias=False)


def f(x):
    return groupnorm_0(x)


x = torch.tensor([1.6, -0.4]).reshape(1, 2, 1, 1).to(memory_format=torch.channels_last)
f(x).sum().backward()
