# [aot_eager] dropout + copy_: wrong values
import torch
import torch.nn.functional as F


def f(x, y):
    a = F.dropout(y, training=False)
    y.copy_(x)
    return a


x = torch.tensor(0.43)
y = torch.tensor(0.79)
expected = f(x.clone(), y.clone())
actual = torch.compile(f, backend="aot_eager")(x.clone(), y.clone())
float64 = f(x.double(), y.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
