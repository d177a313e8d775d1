# [decompositions] huber_loss: wrong dtype (float64 in place of float32)
import torch
import torch.nn.functional as F


def f(x, y):
    return F.huber_loss(x, y)


x = torch.tensor([1.0, 2.0, 3.0])
y = torch.tensor([4.0, 5.0, 6.0], dtype=torch.float64)
expected = f(x, y)
actual = torch.compile(f, backend="aot_eager_decomp_partition")(x, y)
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
