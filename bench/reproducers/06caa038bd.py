# [onnx-exporter] scatter_reduce: scatter_reduce(x, 3, y, z, 'mean') gives wrong values
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y, z):
        return torch.scatter_reduce(x, 3, y, z, "mean")


torch.manual_seed(0)
x = torch.randn(3, 4, 5, 6)
y = torch.randint(0, 1, (3, 4, 5, 2), generator=torch.Generator().manual_seed(1))
z = torch.randn(3, 4, 5, 2)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y, z), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y, z)
expected = Model().eval()(x, y, z)
print("eager:", expected)
print("ONNX:", outputs[0])
torch.testing.assert_close(outputs[0], expected, equal_nan=True)
