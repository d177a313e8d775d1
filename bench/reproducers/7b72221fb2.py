# [dynamo] dict.popitem + closure: wrong Python value in an attribute
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dict_i0 = {0: 4, 1: -2}

    def forward(self, t0):
        def bump0(t1):
            key0, i0 = self.dict_i0.popitem()

        bump0(t0[:])


x0 = torch.tensor([[2.0, -2.0], [1.0, -1.0]])
model = Model()
model(x0)
model(x0)
expected = model.dict_i0

model = torch.compile(Model(), backend="eager")
model(x0)
model(x0)
actual = model.dict_i0
assert repr(actual) == repr(expected), (actual, expected)
