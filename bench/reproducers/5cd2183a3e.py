# [dynamo, dynamic] pad + round(): wrong shape ([7] in place of [4])
import torch
import torch.nn.functional as F


def f(x0):
    return F.pad(x0, (0, round(len(x0), -3) + 1))


x0 = torch.tensor([-2.0, 3.0, 1.0])
expected = f(x0)
actual = torch.compile(f, backend="eager", dynamic=True)(x0)
torch.testing.assert_close(actual, expected, equal_nan=True)
