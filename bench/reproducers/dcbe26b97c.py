# [dynamo, dynamic] __bool__ with an int input: AttributeError: 'SymNodeVariable' object has no
# attribute 'value'
import torch


class Amount0:
    def __init__(self, level):
        self.level = level

    def __bool__(self):
        return self.level == 0


def f(i0):
    [].append(not Amount0(i0))


x0 = -3
f(x0)  # This works.
torch.compile(f, backend="eager", dynamic=True)(x0)
