# [dynamo] attribute write + attribute + class + in-place operator: wrong values (off by -1)
import torch


class Base0:
    pass


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        Base0.calls = 0

    def forward(self, t0):
        Base0.calls += 1
        return t0 + Base0().calls


x0 = torch.tensor([-3.0, 0.0, -1.0])
expected = Model()(x0)
actual = torch.compile(Model(), backend="eager")(x0)
torch.testing.assert_close(actual, expected, equal_nan=True)
