# [onnxruntime-optimized] matmul: matmul(x, y, out=z) gives wrong values
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y, z):
        return torch.matmul(x, y, out=z)


torch.manual_seed(0)
x = torch.tensor([1.0, 2.0])
y = torch.randn(3, 2, 4)
z = torch.tensor([[3.0, 4.0, 5.0, 6.0], [7.0, 8.0, 9.0, 10.0], [11.0, 12.0, 13.0, 14.0]])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y, z), dynamo=True)
print(program.model.graph)
outputs = program(x, y, z)
expected = Model().eval()(x, y, z)
print("eager:", expected)
print("ONNX:", outputs[0])
torch.testing.assert_close(outputs[0], expected, equal_nan=True)
