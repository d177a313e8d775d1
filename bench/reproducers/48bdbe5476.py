# [inductor] addr: RuntimeError: self.stride(-1) must be 1 to view Double as ComplexDouble
# (different element sizes), but got 0
import torch


def f(x, y, z):
    return z.addr(y, x)


x = torch.tensor([complex(0.8, 1.3)], dtype=torch.complex128)
y = torch.zeros(0, dtype=torch.complex128)
z = torch.tensor(complex(-0.22, -0.5), dtype=torch.complex128)
f(x, y, z)  # This works.
torch.compile(f)(x, y, z)
