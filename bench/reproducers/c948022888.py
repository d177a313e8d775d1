# [inductor] transpose + matmul + softmax: wrong values, as if softmax had -1 in place of 1
import torch


def f(x, y, z):
    a = x.permute([0, 2, 1, 3])
    b = y.permute([0, 2, 1, 3])
    c = z.permute([0, 2, 1, 3])
    d = b.transpose(-2, -1)
    e = torch.matmul(a, d)
    g = e.softmax(1, dtype=torch.float16)
    return g.matmul(c)


torch.manual_seed(0)
x = torch.randn(2, 2, 2, 2, dtype=torch.float16)
y = torch.randn(2, 2, 2, 2, dtype=torch.float16)
z = torch.randn(2, 2, 2, 2, dtype=torch.float16)
expected = f(x, y, z)
actual = torch.compile(f)(x, y, z)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
