# [dynamo] global + attribute: wrong values in a global
import torch


class Model(torch.nn.Module):
    def __init__(self):
        global T0
        super().__init__()
        self.inner0 = torch.nn.Module()
        self.inner0.t1 = torch.tensor([-1.0, 2.0, 5.0])
        T0 = self.inner0.t1

    def forward(self):
        global T0
        t0 = self.inner0.t1 * 2
        T0 = T0 * 2
        t0 * 2


model = Model()
model()
model()
expected = T0

model = torch.compile(Model(), backend="eager")
model()
model()
actual = T0
torch.testing.assert_close(actual, expected, equal_nan=True)
