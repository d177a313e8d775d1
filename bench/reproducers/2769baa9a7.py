# [inductor] __mul__ + as_strided_scatter + select_scatter + __setitem__: wrong values; needs
# complex64
import torch


def f(x0, x1, x2, x3, x4):
    a = x4 * x3
    b = torch.as_strided_scatter(x2, x0, [13, 9], stride=[1, 16])
    c = x0[:-1, 2:-1]
    d = torch.select_scatter(b, c, 2, 0)
    d[0] = x1
    return a, d


torch.manual_seed(0)
x0 = torch.randint(-9, 10, (13, 9), generator=torch.Generator().manual_seed(75)).to(torch.complex64)
x1 = torch.tensor([complex(-0.15, 0.1), complex(0.47, -0.36)])
x2 = torch.randn(12, 6, 2, dtype=torch.complex64)
x3 = torch.randint(-9, 10, (12, 6, 2), generator=torch.Generator().manual_seed(74)).to(
    torch.complex64
)
x4 = torch.tensor(
    [
        complex(-0.18, 0.52),
        complex(-0.46, 0.75),
        complex(-0.4, 0.43),
        complex(-1.1, 0.94),
        complex(0.88, 0.56),
        complex(-0.89, -0.31),
        complex(-0.51, 0.08),
        complex(-0.94, 1.0),
        complex(0.66, -0.74),
        complex(1.7, -1.5),
        complex(0.015, -0.72),
        complex(-0.42, -0.3),
    ]
).reshape(6, 2)
expected = f(x0, x1, x2, x3, x4)[1]
actual = torch.compile(f)(x0, x1, x2, x3, x4)[1]
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
