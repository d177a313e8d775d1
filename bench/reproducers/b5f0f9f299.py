# [onnx-exporter] conv3d: Fail: Compute Conv : bias must be a 1D tensor of size output_channels (3)
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x, y):
        return F.conv3d(x, y, padding=3)


torch.manual_seed(0)
x = torch.randn(2, 3, 4, 2)
y = torch.randn(3, 2, 6, 4, 5)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y)
