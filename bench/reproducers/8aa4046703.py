# [onnx-exporter] subtract: Fail: Type Error: Type parameter (T) of Optype (Sub) bound to different
# types (tensor(int16) and tensor(float).
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.subtract(x, 1.0, alpha=-2.0)


x = torch.tensor([[-7, -4, -2], [-4, -7, 7]], dtype=torch.int16)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x)
