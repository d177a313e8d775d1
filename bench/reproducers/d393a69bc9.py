# [inductor, freezing] conv2d + add: wrong values
import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("w0", torch.tensor(0.89))
        self.register_buffer("w3", torch.tensor([-0.79]).reshape(1, 1, 1, 1))

    def forward(self, x, y):
        a = F.conv2d(x, self.w3, y, padding=1)
        return torch.add(a, self.w0, alpha=-0.5)


torch._inductor.config.freezing = True
x = torch.tensor([-0.31]).reshape(1, 1, 1, 1)
y = torch.tensor([-0.22])
with torch.no_grad():
    expected = Model()(x, y)
    actual = torch.compile(Model())(x, y)
    float64 = Model().double()(x.double(), y.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
