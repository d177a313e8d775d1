# [eager] sub under dispatch_mode of forward_ad: crash (SIGSEGV)
import torch


def body(x):
    const = torch.tensor([0.28]).reshape(1, 1, 1)
    return torch.sub(x, const, alpha=-1.0)


def with_forward_ad(x):
    ad = torch.autograd.forward_ad
    with ad.dual_level():
        return ad.unpack_dual(body(ad.make_dual(x, torch.tensor([0.25]).reshape(1, 1, 1, 1))))


class Through(torch.utils._python_dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return operator(*args, **(kwargs or {}))


def f(x):
    with Through():
        return with_forward_ad(x)


x = torch.tensor([1.1]).reshape(1, 1, 1, 1).conj_physical().conj().detach()
f(x)
