# [onnx-exporter] atleast_2d: Fail: Type Error: Type parameter (T) of Optype (SequenceConstruct)
# bound to different types (tensor(float) ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x0, x1, x2, x3, x4):
        _, _, a = torch.atleast_2d([x1, x2, x4, x3, x0])[:3]
        return a


x0 = torch.tensor([False, True, True])
x1 = torch.tensor([1.0, 2.0, 3.0])
x2 = torch.tensor([False, False, False])
x3 = torch.tensor([False, False, True])
x4 = torch.tensor([True, False, True])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x0, x1, x2, x3, x4), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x0, x1, x2, x3, x4)
