# [inductor] addcmul_ + nanmedian: wrong dtype
import torch


def f(x, y, z):
    a = x.addcmul_(y, z, value=0)
    return a.nanmedian()


x = torch.tensor(1, dtype=torch.int16)
y = torch.tensor(8, dtype=torch.int16)
z = torch.tensor(8, dtype=torch.int16)
expected = f(x.clone(), y.clone(), z.clone())
actual = torch.compile(f)(x.clone(), y.clone(), z.clone())
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
