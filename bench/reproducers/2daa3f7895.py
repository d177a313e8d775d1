# [onnx-exporter] avg_pool3d: avg_pool3d(x, [2, 3, 4], divisor_override=2) gives wrong values
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x):
        return F.avg_pool3d(x, [2, 3, 4], divisor_override=2)


torch.manual_seed(0)
x = torch.randn(5, 2, 3, 4)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x)
expected = Model().eval()(x)
print("eager:", expected)
print("ONNX:", outputs[0])
torch.testing.assert_close(outputs[0], expected, equal_nan=True)
