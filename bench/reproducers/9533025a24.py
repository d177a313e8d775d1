# [inductor] Softshrink: wrong values
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.softshrink_0 = torch.nn.Softshrink(0)

    def forward(self, x):
        return self.softshrink_0(x)


x = torch.tensor(float("nan"))
with torch.no_grad():
    expected = Model()(x)
    actual = torch.compile(Model())(x)
    float64 = Model().double()(x.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
