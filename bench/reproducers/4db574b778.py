# [eager, transform] logspace under vmap: logspace(1.0, x, 1) gives a wrong dtype
import torch


def body(x):
    return torch.logspace(1.0, x, 1)


def f(x):
    return torch.vmap(body, (0,), randomness="different")(torch.stack([x, x], 0))


x = torch.tensor(1.0)
expected = torch.stack([body(x)] * 2)
actual = f(x)
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
