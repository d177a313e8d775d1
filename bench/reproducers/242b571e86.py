# [dynamo] irfftn + native_channel_shuffle: ValueError: Cannot view a tensor with shape
# torch.Size([1, 1, 3, 3]) and strides (9, 9, 1, 3) ...
import torch


def f(x):
    a = torch.fft.irfftn(x, s=[3, 3], dim=[-1, 2])
    return torch.native_channel_shuffle(a, 1)


x = torch.tensor([-2.3]).reshape(1, 1, 1, 1)
f(x)  # This works.
torch.compile(f, backend="eager")(x)
