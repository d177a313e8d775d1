# [dynamo] __isub__() + set + set(): wrong Python value in an attribute
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.set0 = {5}

    def forward(self, t0):
        t0 = t0 * 2
        self.set0.__isub__(set([5]))


x0 = torch.tensor([[-3.0, 2.0], [-4.0, 2.0]])
model = Model()
model(x0)
expected = model.set0
model = torch.compile(Model(), backend="eager")
model(x0)
actual = model.set0
assert actual == expected, (actual, expected)
