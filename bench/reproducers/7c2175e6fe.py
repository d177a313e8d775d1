# [decompositions] binary_cross_entropy: binary_cross_entropy(x, y, weight=z) gives a wrong dtype
# (float64 in place of float32)
import torch
import torch.nn.functional as F


def f(x, y, z):
    return F.binary_cross_entropy(x, y, weight=z)


x = torch.tensor([[0.15, 0.28, 0.29], [0.24, 0.54, 0.19]])
y = torch.tensor([[0.13, 0.33, 0.72], [0.24, 0.7, 0.59]])
z = torch.tensor([1.0, 2.0, 3.0], dtype=torch.float64)
expected = f(x, y, z)
actual = torch.compile(f, backend="aot_eager_decomp_partition")(x, y, z)
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
