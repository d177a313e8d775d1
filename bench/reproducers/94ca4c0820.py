# [dynamo] collections.OrderedDict + move_to_end() + b= + c=: wrong Python value in an attribute
import collections
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cache0 = collections.OrderedDict(b=2, c=3)

    def forward(self, x0):
        v0 = x0
        self.cache0.move_to_end("c", last=False)
        v0 = v0 * 2


x0 = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
model = Model()
model(x0)
expected = model.cache0
model = torch.compile(Model(), backend="eager")
model(x0)
actual = model.cache0
assert repr(actual) == repr(expected), (actual, expected)
