# [dynamo] collections.deque + deque.appendleft + maxlen= with a changed value and an int input:
# wrong Python value in an attribute
import collections
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.window0 = collections.deque([1], maxlen=3)

    def forward(self, t0, i0, x0):
        v0 = collections.deque([x0])
        self.window0.appendleft(i0)
        v0.appendleft(t0 * -1)


x0 = torch.tensor([[1.0, -2.0, -3.0]])
x1 = 1
x2 = torch.tensor([[1.0, 2.0, 3.0]])
model = Model()
model(x0, x1, x2)
x1 = 2
model(x0, x1, x2)
x1 = 1
model(x0, x1, x2)
expected = model.window0

model = torch.compile(Model(), backend="eager")
model(x0, x1, x2)
x1 = 2
model(x0, x1, x2)
x1 = 1
model(x0, x1, x2)
actual = model.window0
assert actual == expected, (actual, expected)
