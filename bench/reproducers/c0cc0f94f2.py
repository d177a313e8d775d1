# [aot_eager] huber_loss + sub_: wrong dtype
import torch
import torch.nn.functional as F


def f(x, y, z):
    a = F.huber_loss(y, z)
    a.sub_(x)
    return a


x = torch.tensor(0.82)
y = torch.tensor(-2.3, dtype=torch.float16)
z = torch.tensor(-0.79)
expected = f(x, y, z)
actual = torch.compile(f, backend="aot_eager")(x, y, z)
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
