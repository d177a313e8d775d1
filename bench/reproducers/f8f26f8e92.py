# [onnx-exporter] index_fill: Fail: Type Error: Type parameter (T) of Optype (ScatterND) bound to
# different types (tensor(float16) and ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y, z):
        return torch.index_fill(z, 0, y, x)


x = torch.tensor(1.0)
y = torch.tensor(-1)
z = torch.tensor([2.0, 3.0], dtype=torch.float16)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y, z), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y, z)
