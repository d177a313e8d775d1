# [dynamo] attribute write + del + inheritance with changed state: wrong values (stale, from an
# earlier call)
import torch


class Base0:
    pass


class Child0(Base0):
    pass


def change6(self):
    Child0.scale = -1


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        Base0.scale = Child0.scale = 2
        del Child0.scale
        self.box0 = Child0()

    def forward(self, t0):
        return t0 * self.box0.scale


x0 = torch.tensor([3.0, 1.0, -2.0])
model = Model()
model(x0)
change6(getattr(model, "_orig_mod", model))
expected = model(x0)

model = torch.compile(Model(), backend="eager")
model(x0)
change6(getattr(model, "_orig_mod", model))
actual = model(x0)
torch.testing.assert_close(actual, expected, equal_nan=True)
