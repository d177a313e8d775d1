# [inductor] MaxPool3d: MaxPool3d(4, [3, 2, 3])(x) gives wrong values; needs uint8
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.maxpool3d_0 = torch.nn.MaxPool3d(4, [3, 2, 3])

    def forward(self, x):
        return self.maxpool3d_0(x)


x = torch.full((2, 4, 5, 4), 0, dtype=torch.uint8)
with torch.no_grad():
    expected = Model()(x)
    actual = torch.compile(Model())(x)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
