# [onnx-exporter] embedding_bag: Fail: Graph attribute inferencing failed: Type Error: Type
# parameter (T) of Optype (Concat) bound to ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x, y, z):
        return F.embedding_bag(z, x, offsets=y)


x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
y = torch.tensor([0, 0, 0], dtype=torch.int32)
z = torch.tensor([0, 0, 0])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y, z), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y, z)
