# [aot_eager, dynamic] mul_ + tensor_split: x.mul_(2); x.tensor_split(2) gives wrong values; needs a
# tensor that is not contiguous
import torch


def f(x):
    x.mul_(2)
    _, a = x.tensor_split(2)[:2]
    return a


x = torch.tensor([[-0.25, 0.74], [-0.65, 1.1], [-0.56, 0.6], [-1.5, 1.3]]).repeat_interleave(2, -1)[
    ..., ::2
]
expected = f(x)
x = torch.tensor([[-0.25, 0.74], [-0.65, 1.1], [-0.56, 0.6], [-1.5, 1.3]]).repeat_interleave(2, -1)[
    ..., ::2
]
actual = torch.compile(f, backend="aot_eager", dynamic=True)(x)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
