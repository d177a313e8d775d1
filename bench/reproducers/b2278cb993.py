# [inductor, split-cat] cat: cat([y, z], 0, out=x) gives wrong values (a write is lost)
import torch


def f(x, y, z):
    torch.cat([y, z], 0, out=x)
    return z


torch._inductor.config.pre_grad_fusion_options = {"normalization_pass": {}}
x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]])
y = torch.tensor([[10.0, 11.0, 12.0]])
z = torch.tensor([[13.0, 14.0, 15.0], [16.0, 17.0, 18.0]])
f(x, y, z)
expected = x
x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]])
y = torch.tensor([[10.0, 11.0, 12.0]])
z = torch.tensor([[13.0, 14.0, 15.0], [16.0, 17.0, 18.0]])
torch.compile(f)(x, y, z)
actual = x
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
