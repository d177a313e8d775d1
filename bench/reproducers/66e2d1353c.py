# [inductor] any: wrong shape
import torch


def f(x):
    return x.any(dim=[], keepdim=False)


x = torch.tensor([-2.3]).reshape(1, 1, 1, 1)
expected = f(x)
actual = torch.compile(f)(x)
assert actual.shape == expected.shape, (actual.shape, expected.shape)
