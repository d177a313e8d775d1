# [inductor, split-cat] unbind + cat: a, b, c, d = unbind(x); cat([a, d, c, b]) gives wrong values
# (the right ones, out of order)
import torch


def f(x):
    a, b, c, d = torch.unbind(x)[:4]
    return torch.cat([a, d, c, b])


torch._inductor.config.pre_grad_fusion_options = {
    "normalization_pass": {},
    "unbind_cat_to_view_pass": {},
}
x = torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]])
expected = f(x)
actual = torch.compile(f)(x)
float64 = f(x.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
