# [onnx-exporter] unique_consecutive: Fail: Type Error: Type parameter (T) of Optype (Range) bound
# to different types (tensor(int32) and ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        a, _, b = x.unique_consecutive(return_inverse=True, return_counts=True)[:3]
        return a, b


x = torch.tensor([-1, -4], dtype=torch.int32)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x)
