# [aot_eager] BatchNorm3d: wrong gradient in eager mode, not in aot_eager; needs an extent of 1 and
# a tensor that is not contiguous
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.batchnorm3d_0 = torch.nn.BatchNorm3d(2, 1.0, 1.0)

    def forward(self, x):
        return self.batchnorm3d_0(x)


x = (
    torch.full((6,), 0.0)
    .as_strided((1, 2, 1, 3, 1), (6, 1, 6, 2, 6), 0)
    .copy_(torch.tensor([-2.3, -0.37, -1.1, 1.0, -0.88, -1.3]).reshape(1, 2, 1, 3, 1))
)
model = Model()
model(x).backward(torch.tensor([0.25, 1.0, 1.75, 0.75, 1.5, 0.5]).reshape(1, 2, 1, 3, 1))
expected = next(model.parameters()).grad
model = torch.compile(Model(), backend="aot_eager")
model(x).backward(torch.tensor([0.25, 1.0, 1.75, 0.75, 1.5, 0.5]).reshape(1, 2, 1, 3, 1))
actual = next(model.parameters()).grad
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
