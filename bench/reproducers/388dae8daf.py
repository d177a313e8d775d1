# [onnx-exporter] view + copy_: Fail: The input tensor cannot be reshaped to the requested shape.
# Input shape:{}, requested shape:{1,2}
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y):
        a = y.view((1, 2))
        y.copy_(x)
        return a


x = torch.tensor(1.0)
y = torch.tensor([2.0, 3.0])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y)
