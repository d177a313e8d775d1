# [inductor] transpose + matmul + softmax: wrong values, as if permute had [0, -2, 1, 3] in place of
# [3, 1, 0, -2]
import torch


def f(x, y, z):
    a = x.permute([3, 1, 0, -2])
    b = z.permute([0, 2, 1, 3])
    c = y.permute([0, 2, 1, 3])
    d = b.transpose(-2, -1)
    e = torch.matmul(a, d)
    g = e.softmax(dim=-1)
    return g.matmul(c)


torch.manual_seed(0)
x = torch.randn(2, 2, 2, 2)
y = torch.randn(2, 2, 2, 2)
z = torch.randn(2, 2, 2, 2)
expected = f(x, y, z)
actual = torch.compile(f)(x, y, z)
float64 = f(x.double(), y.double(), z.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
