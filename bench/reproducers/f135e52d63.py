# [dynamo] attribute write + is with changed state: wrong Python value in the result
import torch


def change4(self):
    self.second0 = self.first0


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first0 = [torch.tensor([-2.0, -2.0, 1.0])]
        self.second0 = list(self.first0)

    def forward(self, t0):
        t0 = t0 + 1
        return self.first0 is self.second0


x0 = torch.tensor([5.0, 2.0, 2.0])
model = Model()
model(x0)
change4(getattr(model, "_orig_mod", model))
expected = model(x0)

model = torch.compile(Model(), backend="eager")
model(x0)
change4(getattr(model, "_orig_mod", model))
actual = model(x0)
assert actual == expected, (actual, expected)
