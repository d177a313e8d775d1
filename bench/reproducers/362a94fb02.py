# [inductor] addcmul_ + __add__: x.addcmul_(y, z, value=2); x + 0 gives a wrong dtype (float32 in
# place of int64)
import torch


def f(x, y, z):
    a = x.addcmul_(y, z, value=2)
    b = a + 0
    return b, a


x = torch.tensor(
    [-1, -5, 4, 8, -6, -8, 8, 2, -2, -3, 8, 2, 5, 1, 0, -1, -5, -2, 8, 3, -8, 2, 7, -3]
).reshape(2, 3, 4)
y = torch.tensor([-6, 1, 7, 0])
z = torch.tensor([[-7, 0, -2, -3], [0, -5, 6, 7], [-8, -4, -3, -3]])
expected = f(x.clone(), y.clone(), z.clone())[0]
actual = torch.compile(f)(x.clone(), y.clone(), z.clone())[0]
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
