# [inductor] full + cumsum: wrong dtype
import torch


def f():
    a = torch.full([0], False)
    return torch.cumsum(a, 0, dtype=torch.int32)


expected = f()
actual = torch.compile(f)()
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
