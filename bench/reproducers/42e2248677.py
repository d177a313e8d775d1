# [inductor] float + softmax + type_as + dropout: wrong values
import torch
import torch.nn.functional as F


def f(x, y, z):
    a = x.permute([0, 2, 1, 3])
    b = y.permute([0, 2, 1, 3])
    c = z.permute([0, 2, 1, 3])
    d = b.permute([0, 1, 2, -1])
    e = torch.matmul(a, d)
    g = e.float()
    h = g.softmax(dim=-1)
    j = h.type_as(a)
    k = F.dropout(j, 0.0)
    s = k.matmul(c)
    return s, b, c


torch.manual_seed(0)
x = torch.randn(4, 4, 4, 4)
y = torch.randn(4, 4, 4, 4)
z = torch.randn(4, 4, 4, 4)
expected = f(x, y, z)[0]
actual = torch.compile(f)(x, y, z)[0]
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
