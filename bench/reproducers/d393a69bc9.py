# [inductor, freezing] conv2d + add: add(conv2d(x, z), y, alpha=0.25) gives wrong values, as if add
# had alpha=1.0; needs a 0-d tensor
import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("w0", torch.tensor(1.0))
        self.register_buffer(
            "w2", torch.randn(2, 3, 4, 5, generator=torch.Generator().manual_seed(3))
        )

    def forward(self, x):
        a = F.conv2d(x, self.w2)
        return torch.add(a, self.w0, alpha=0.25)


torch._inductor.config.freezing = True
torch.manual_seed(0)
x = torch.randn(2, 3, 4, 5)
with torch.no_grad():
    expected = Model()(x)
    actual = torch.compile(Model())(x)
    float64 = Model().double()(x.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
