# [eager, vmap] layer_norm: layer_norm(y, [1, 1], x) gives a wrong dtype; needs float16
import torch
import torch.nn.functional as F


def f(x, y):
    return F.layer_norm(y, [1, 1], x)


x = torch.tensor([[1.0]])
y = torch.tensor([[2.0]], dtype=torch.float16)
x = torch.stack([x] * 2, 1)
y = torch.stack([y] * 2, -1)
expected = torch.stack([f(x.select(1, n), y.select(-1, n)) for n in range(2)], 1)
actual = torch.vmap(f, (1, -1), 1)(x, y)
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
