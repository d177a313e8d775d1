# [dynamo] all(): wrong Python value in the result
import torch


def f(t0):
    iter_i0 = iter([-3])
    t0 = t0 + all(iter_i0)
    return list(iter_i0)


x0 = torch.tensor([[-3.0, 5.0, -3.0], [-4.0, -3.0, 4.0]])
expected = f(x0)
actual = torch.compile(f, backend="eager")(x0)
assert actual == expected, (actual, expected)
