# [onnx-exporter] __rsub__: RuntimeError: Cannot find a compatible OpOverload for aten.sub with the
# provided arguments. Tried overloads: ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return 1.0 - x


x = torch.tensor([-6, 1], dtype=torch.int8)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x)
