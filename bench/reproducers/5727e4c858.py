# [onnx-exporter] stack: Fail: Type Error: Type parameter (T) of Optype (Concat) bound to different
# types (tensor(float) and tensor(float16).
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y):
        return torch.stack([y, x])


torch.manual_seed(0)
x = torch.randn(2, 3, 4, 5, dtype=torch.float16)
y = torch.randn(2, 3, 4, 5)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y)
