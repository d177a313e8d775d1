# [onnx-exporter] bitwise_left_shift: Fail: Type Error: Type (tensor(uint8)) of output arg
# (bitwise_left_shift) of node ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y):
        return torch.bitwise_left_shift(x, y)


x = torch.tensor([8, 3], dtype=torch.uint8)
y = torch.tensor([4, 5], dtype=torch.uint8)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y)
