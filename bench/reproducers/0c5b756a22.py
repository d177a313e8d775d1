# [inductor] full_like: AttributeError: 'complex' object has no attribute 'get_size'
import torch


def f(x):
    return torch.full_like(x, complex(1.0, 1.0), dtype=torch.bool)


x = torch.tensor(-2.3)
f(x)  # This works.
torch.compile(f)(x)
