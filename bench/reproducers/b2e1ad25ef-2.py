# [inductor] matmul + add + softmax: wrong values
import torch


def f(x0, x1, x2, x3, x4):
    a = x0.permute([0, 1, 3, 2])
    b = torch.matmul(x1, a)
    c = torch.full([], 0.66666)
    d = torch.div(b, c)
    e = torch.full([], 3)
    g = torch.where(x2, d, e)
    h = torch.add(g, x3)
    j = h.softmax(dim=-1)
    return j.matmul(x4)


torch.manual_seed(0)
x0 = torch.randn(4, 4, 4, 4)
x1 = torch.randn(4, 4, 4, 4)
x2 = torch.randint(0, 2, (4, 4, 4, 4), generator=torch.Generator().manual_seed(3)).to(torch.bool)
x3 = torch.randn(4, 4, 4, 4)
x4 = torch.randn(4, 4, 4, 4)
expected = f(x0, x1, x2, x3, x4)
actual = torch.compile(f)(x0, x1, x2, x3, x4)
float64 = f(x0.double(), x1.double(), x2, x3.double(), x4.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
