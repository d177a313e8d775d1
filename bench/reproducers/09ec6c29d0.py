# [onnx-exporter] clamp: RuntimeError: Cannot find a compatible OpOverload for aten.clamp with the
# provided arguments. Tried overloads: ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y):
        return y.clamp(x, 0)


x = torch.tensor(1.0)
y = torch.tensor([[2.0, 3.0, 4.0], [5.0, 6.0, 7.0]])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y)
