# [onnx-exporter] scatter_reduce: InvalidArgument: Indices vs updates dimensions differs at
# position=1 1 vs 2
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y, z):
        return z.scatter_reduce(0, x, y, "mean")


x = torch.tensor([[0]], dtype=torch.int32)
y = torch.tensor([[1.0, 2.0]])
z = torch.tensor([[3.0]])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y, z), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y, z)
