# [inductor] slice_scatter + clone + masked_fill_ + sub_: wrong values (it sees a later write)
import torch


def f(x, y, z):
    a = torch.slice_scatter(x, y, 0, 9)
    b = a.clone()
    c = x.masked_fill_(z, 0)
    x.sub_(a)
    return b, x, c


torch.manual_seed(0)
x = torch.randn(24)
y = torch.randn(15)
z = torch.tensor([True])
expected = f(x.clone(), y.clone(), z.clone())[0]
actual = torch.compile(f)(x.clone(), y.clone(), z.clone())[0]
float64 = f(x.double(), y.double(), z)[0]
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
