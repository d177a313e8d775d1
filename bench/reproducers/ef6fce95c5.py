# [eager] LazyConvTranspose3d under jvp: crash (SIGSEGV)
import torch


torch.manual_seed(0)
lazyconvtranspose3d_0 = torch.nn.LazyConvTranspose3d(1, 1)


def body(x):
    return lazyconvtranspose3d_0(x)


def f(x):
    return torch.func.jvp(body, (x,), ((torch.arange(120) * 3 % 7 + 1).view(2, 3, 4, 5) / 4,))


torch.manual_seed(0)
x = torch.randn(2, 3, 4, 5)
f(x)
