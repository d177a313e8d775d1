# [onnx-exporter] maximum + reshape: ValueError: Cannot view a tensor with shape torch.Size([3, 4,
# 2, 5]) and strides (8, 2, 1, 24) as a ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y, z):
        a = torch.maximum(x, z, out=y)
        return torch.reshape(a, [40, 3])


torch.manual_seed(0)
x = (
    torch.full((120,), 0.0)
    .as_strided((3, 4, 2, 5), (8, 2, 1, 24), 0)
    .copy_(torch.randn(3, 4, 2, 5))
)
y = torch.randn(3, 4, 2, 5)
z = torch.tensor([1.0])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y, z), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y, z)
