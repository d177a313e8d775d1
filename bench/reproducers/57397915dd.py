# [dynamo] dict.keys + graph break + item write: wrong Python value in the result
import torch


def f(t0, x0, x1):
    v0 = x1
    v1 = {"a": x0}
    view0 = v1.keys()
    v1[None] = torch.compiler.disable(lambda t1: t1)(t0)
    v0 = v0 * 2
    return list(view0)


x0 = torch.tensor([[4.0, -1.0], [-4.0, -4.0], [4.0, 3.0]])
x1 = torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
x2 = torch.tensor([[7.0, 8.0], [9.0, 10.0], [11.0, 12.0]])
expected = f(x0, x1, x2)
actual = torch.compile(f, backend="eager")(x0, x1, x2)
assert actual == expected, (actual, expected)
