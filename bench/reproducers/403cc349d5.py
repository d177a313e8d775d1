# [inductor, freezing] conv3d: RuntimeError: itensor_view_from_dense expects
# float/bfloat16/half/int8/fp8 tensor inputDouble
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer(
            "w1",
            torch.tensor([complex(-1.1, -0.021)], dtype=torch.complex128).reshape(1, 1, 1, 1, 1),
        )

    def forward(self, x):
        return torch.conv3d(x, self.w1, dilation=[3, 1, 2], groups=1)


torch._inductor.config.freezing = True
x = torch.tensor([complex(-0.18, 0.52)], dtype=torch.complex128).reshape(1, 1, 1, 1)
with torch.no_grad():
    Model()(x)  # This works.
    torch.compile(Model())(x)
