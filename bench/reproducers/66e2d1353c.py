# [inductor] any: x.any(dim=[]) gives a wrong shape ([] in place of [2])
import torch


def f(x):
    return x.any(dim=[])


x = torch.tensor([1.0, 2.0])
expected = f(x)
actual = torch.compile(f)(x)
assert actual.shape == expected.shape, (actual.shape, expected.shape)
