# [eager, transform] layer_norm under jvp: layer_norm(x, [1, 1], y) gives a wrong dtype; needs
# float16
import torch
import torch.nn.functional as F


def body(x, y):
    return F.layer_norm(x, [1, 1], y)


def f(x, y):
    return torch.func.jvp(
        lambda x: body(x, y), (x,), (torch.tensor([[0.25]], dtype=torch.float16),)
    )


x = torch.tensor([[1.0]], dtype=torch.float16)
y = torch.tensor([[2.0]])
expected = torch.autograd.functional.jvp(
    lambda x: body(x, y), (x,), (torch.tensor([[0.25]], dtype=torch.float16),)
)[1]
actual = f(x, y)[1]
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
