# [eager] mul under functionalize of forward_ad: internal-assertion at AutogradComposite.cpp:23
import torch


def body(x):
    return torch.mul(x, 0)


def with_forward_ad(x):
    ad = torch.autograd.forward_ad
    with ad.dual_level():
        return ad.unpack_dual(body(ad.make_dual(x, torch.tensor(0.25))))


def f(x):
    return torch.func.functionalize(with_forward_ad, remove="mutations_and_views")(x)


x = torch.tensor(0.43)
f(x)
