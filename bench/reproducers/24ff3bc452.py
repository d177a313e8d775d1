# [eager, transform] frexp under jvp: wrong dtype; needs float16
import torch


def body(x):
    a, _ = x.frexp()
    return a


def f(x):
    return torch.func.jvp(body, (x,), (torch.tensor([0.25, 1.0, 1.75], dtype=torch.float16),))


x = torch.tensor([1.0, 2.0, 3.0], dtype=torch.float16)
expected = torch.autograd.functional.jvp(
    body, (x,), (torch.tensor([0.25, 1.0, 1.75], dtype=torch.float16),)
)[1]
actual = f(x)[1]
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
