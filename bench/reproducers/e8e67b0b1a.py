# [inductor, split-cat] chunk: ValueError: Split sizes add up to 6 but got the tensor's size of 5
import torch


def f(x):
    return torch.chunk(x, 2)[0]


torch._inductor.config.post_grad_fusion_options = {"normalization_aten_pass": {}}
x = torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0])
f(x)  # This works.
torch.compile(f)(x)
