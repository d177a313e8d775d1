# [inductor] matmul + add + softmax: wrong values, as if div had 0.0 in place of 2.0
import torch


def f(x0, x1, x2, x3):
    a = x0.permute([0, 2, 1, 3])
    b = x1.permute([0, 2, 1, 3])
    c = x2.permute([0, 2, 1, 3])
    d = b.transpose(-2, -1)
    e = torch.matmul(a, d)
    g = e.div(2.0)
    h = torch.add(g, x3)
    j = h.softmax(dim=-1)
    k = j.to(torch.float16)
    return k.matmul(c)


x0 = torch.full((1, 4, 4, 4), -1000.0, dtype=torch.float16)
x1 = torch.full((1, 4, 4, 4), -1e-06, dtype=torch.float16)
x2 = torch.full((1, 4, 4, 4), -1000.0, dtype=torch.float16)
x3 = torch.full((1, 4), 1000000.0)
expected = f(x0, x1, x2, x3)
actual = torch.compile(f)(x0, x1, x2, x3)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
