# [inductor] any: wrong dtype (bool in place of uint8)
import torch


def f(x):
    return torch.any(x)


x = torch.tensor([1, 4], dtype=torch.uint8)
expected = f(x)
actual = torch.compile(f)(x)
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
