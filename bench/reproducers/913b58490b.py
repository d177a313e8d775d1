# [onnx-exporter] __rfloordiv__: AttributeError: 'float' object has no attribute 'dtype'
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return 1.0 // x


x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x)
