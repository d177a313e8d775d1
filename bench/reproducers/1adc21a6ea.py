# [eager, conjugated] linear: wrong values
import torch
import torch.nn.functional as F


def f(x, y, z):
    return F.linear(x, y, z)


x = torch.tensor(
    [
        [complex(-0.18, 0.52), complex(-0.46, 0.75), complex(-0.4, 0.43)],
        [complex(-1.1, 0.94), complex(0.88, 0.56), complex(-0.89, -0.31)],
    ]
).to_sparse(layout=torch.sparse_coo)
y = torch.tensor(
    [
        [complex(-0.18, 0.52), complex(-0.46, 0.75), complex(-0.4, 0.43)],
        [complex(-1.1, 0.94), complex(0.88, 0.56), complex(-0.89, -0.31)],
    ]
)
z = torch.tensor(complex(-0.56, -0.31))
expected = f(x, y, z)
actual = f(x.conj_physical().conj(), y.conj_physical().conj(), z.conj_physical().conj())
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
