# [onnx-exporter] layer_norm: Fail: Type Error: Type parameter (T) of Optype (LayerNormalization)
# bound to different types ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x, y):
        return F.layer_norm(y, [1, 1, 1], bias=x)


x = torch.tensor([1.0]).reshape(1, 1, 1)
y = torch.tensor([2.0], dtype=torch.float16).reshape(1, 1, 1)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y)
