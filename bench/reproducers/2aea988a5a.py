# [aot_eager] % + attribute write + graph break with a changed value and an int input:
# AttributeError: type object ...
import torch


class Holder0:
    pass


def f(t0, i0):
    t1 = t0
    holder0 = Holder0()
    holder0.f0 = 2.5
    holder0.f0 -= i0 % 4
    t1 = t1 + holder0.f0
    torch._dynamo.graph_break()
    t0 = t1


x0 = torch.tensor([[-2.0, 2.0], [4.0, -4.0], [0.0, 0.0]])
x1 = 0
compiled = torch.compile(f, backend="aot_eager")
compiled(x0, x1)
x1 = 3
compiled(x0, x1)
