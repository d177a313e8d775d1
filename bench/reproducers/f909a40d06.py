# [eager, vmap-rest] group_norm: group_norm(y, 1, x) gives a wrong dtype; needs float16
import torch
import torch.nn.functional as F


def f(x, y):
    return F.group_norm(y, 1, x)


x = torch.tensor([1.0, 2.0])
y = torch.tensor([[3.0, 4.0], [5.0, 6.0], [7.0, 8.0]], dtype=torch.float16)
y = torch.stack([y] * 2, 1)
expected = torch.stack([f(x, y.select(1, n)) for n in range(2)], 0)
actual = torch.vmap(f, (None, 1), 0)(x, y)
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
