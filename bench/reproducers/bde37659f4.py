# [onnx-exporter] cross_entropy: cross_entropy(x, y, label_smoothing=1.0) gives wrong values (1.952
# in place of 2.452)
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x, y):
        return F.cross_entropy(x, y, label_smoothing=1.0)


x = torch.tensor([[1.0, 2.0, 3.0, 4.0, 5.0], [6.0, 7.0, 8.0, 9.0, 10.0]])
y = torch.tensor([3, 2])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y)
expected = Model().eval()(x, y)
print("eager:", expected)
print("ONNX:", outputs[0])
torch.testing.assert_close(outputs[0], expected, equal_nan=True)
