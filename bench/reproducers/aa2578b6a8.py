# [dynamo, dynamic] enum.IntEnum + class attribute + graph break: TypeError: '<' not supported
# between instances of 'object' and 'NoneType'
import enum
import torch


class Level0(enum.IntEnum):
    inner = 3


def f():
    i0 = 3
    torch._dynamo.graph_break()
    any0 = Level0.inner < i0


f()  # This works.
torch.compile(f, backend="eager", dynamic=True)()
