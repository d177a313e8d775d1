# [aot_eager, dynamic] flatten + view + as_strided: wrong dtype (float16 in place of int16)
import torch


def f(x):
    a = x.flatten()
    b = a.view(torch.int16)
    return b.as_strided([2, 3], [4, 1])


x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]], dtype=torch.float16)
expected = f(x)
actual = torch.compile(f, backend="aot_eager", dynamic=True)(x)
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
