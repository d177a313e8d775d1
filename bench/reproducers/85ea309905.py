# [torchscript, script] embedding: wrong values
import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x, y):
        return F.embedding(y, x, max_norm=1.0)


x = torch.tensor([[0.89, -1.6]])
y = torch.tensor(0)
with torch.no_grad():
    expected = Model()(x.clone(), y.clone())
    actual = torch.jit.script(Model())(x.clone(), y.clone())
    float64 = Model().double()(x.double(), y)
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
