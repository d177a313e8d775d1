# [decompositions] add: wrong dtype
import torch


def f(x, y):
    return torch.add(y, x)


x = torch.tensor(complex(-0.22, -0.5), dtype=torch.complex128)
y = torch.tensor([complex(0.3, -1.2)])
expected = f(x, y)
actual = torch.compile(f, backend="aot_eager_decomp_partition")(x, y)
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
