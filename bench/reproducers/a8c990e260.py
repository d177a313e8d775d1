# [dynamo] collections.OrderedDict + move_to_end() + b= + c= with changed state: wrong values
# (stale, from an earlier call)
import collections
import torch


def change6(self):
    self.order0.move_to_end("c", False)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.order0 = collections.OrderedDict(b=2, c=4)

    def forward(self, t0):
        for i0 in self.order0.values():
            t0 = t0 * 2 - i0
        return t0


x0 = torch.tensor([5.0, -2.0, -1.0])
model = Model()
model(x0)
change6(getattr(model, "_orig_mod", model))
expected = model(x0)

model = torch.compile(Model(), backend="eager")
model(x0)
change6(getattr(model, "_orig_mod", model))
actual = model(x0)
torch.testing.assert_close(actual, expected, equal_nan=True)
