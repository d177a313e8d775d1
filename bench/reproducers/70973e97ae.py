# [dynamo] addcdiv_: x.addcdiv_(y, z, value=0.1) gives wrong values (infinities); needs float16
import torch


def f(x, y, z):
    return x.addcdiv_(y, z, value=0.1)


torch.manual_seed(0)
x = torch.randn(2, 3, 4, dtype=torch.float16)
y = torch.tensor(
    [-7, 0, -2, -3, 0, -5, 6, 7, -8, -4, -3, -3, -3, 1, 8, -2, -1, 1, -3, -1, -5, 4, 7, 5],
    dtype=torch.int32,
).reshape(2, 3, 4)
z = torch.full((4,), 6.106497313141182e-05, dtype=torch.float16)
expected = f(x.clone(), y.clone(), z.clone())
actual = torch.compile(f, backend="eager")(x.clone(), y.clone(), z.clone())
float64 = f(x.double(), y, z.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
