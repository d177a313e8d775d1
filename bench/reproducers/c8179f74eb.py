# [eager] sub_ under dispatch_mode of jvp: crash (SIGSEGV); needs alpha=0
import torch


def body(x):
    const = torch.tensor([3.0, 4.0])
    return x.sub_(const, alpha=0)


def with_jvp(x):
    return torch.func.jvp(body, (x,), (torch.tensor([0.25, 1.0]),))


class Through(torch.utils._python_dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return operator(*args, **(kwargs or {}))


def f(x):
    with Through():
        return with_jvp(x)


x = torch.tensor([1.0, 2.0])
f(x)
