# [onnx-exporter] conv_transpose2d: InvalidArgument: Computed output shape is inconsistent with
# input spatial dimensions. output_padding ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x, y, z):
        return F.conv_transpose2d(x, z, y, output_padding=[1, 3], dilation=[2, 4])


torch.manual_seed(0)
x = torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]).reshape(2, 2, 2)
y = torch.tensor([9.0, 10.0])
z = torch.randn(2, 2, 2, 2)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y, z), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y, z)
