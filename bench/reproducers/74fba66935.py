# [onnx-exporter] fold: Fail: input must have rank 3.
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x):
        return F.fold(x, [5, 5], [3, 2])


torch.manual_seed(0)
x = torch.randn(6, 12)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x)
