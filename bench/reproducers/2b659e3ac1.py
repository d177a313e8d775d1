# [aot_eager] div + matmul: RuntimeError: view size is not compatible with input tensor's size and
# stride (at least one dimension spans ...
import torch


def f(x, y, z):
    a = y.div(x, rounding_mode="floor")
    return a.matmul(z)


torch.manual_seed(0)
x = torch.tensor([1.0, 2.0, 3.0, 4.0])
y = torch.randn(3, 2, 5, 4).to(memory_format=torch.channels_last)
z = torch.tensor([5.0, 6.0, 7.0, 8.0])
f(x, y, z)  # This works.
torch.compile(f, backend="aot_eager")(x, y, z)
