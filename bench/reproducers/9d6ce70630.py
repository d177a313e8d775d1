# [onnx-exporter] diagonal_scatter: AssertionError: aot_autograd expected to have an entirely
# functional graph, but found %copy_to : ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y):
        return x.diagonal_scatter(y)


x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
y = torch.tensor([7.0, 8.0])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y)
