# [decompositions] view_copy: ValueError: Cannot view a tensor with shape torch.Size([8, 2, 1]) and
# strides (6, 2, 1) as a tensor with ...
import torch


def f(x):
    return torch.view_copy(x, (2, 8, 1))


torch.manual_seed(0)
x = torch.full((46,), 0.0).as_strided((8, 2, 1), (6, 2, 1), 1).copy_(torch.randn(8, 2, 1))
f(x)  # This works.
torch.compile(f, backend="aot_eager_decomp_partition")(x)
