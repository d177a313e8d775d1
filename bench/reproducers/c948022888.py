# [inductor] transpose + matmul + div + softmax: wrong values
import torch


def f(x, y, z):
    a = x.permute([0, 2, 1, 3])
    b = y.permute([0, 2, 1, 3])
    c = z.permute([0, 2, 1, 3])
    d = b.transpose(-2, -1)
    e = torch.matmul(a, d)
    g = e.div(2.0)
    h = g.softmax(-2, dtype=torch.float16)
    return h.matmul(c)


torch.manual_seed(0)
x = torch.randn(4, 4, 4, 4, dtype=torch.float16)
y = torch.randn(4, 4, 4, 4, dtype=torch.float16)
z = torch.randn(4, 4, 4, 4, dtype=torch.float16)
expected = f(x, y, z)
actual = torch.compile(f)(x, y, z)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
