# [onnx-exporter] norm: norm(x, 0, keepdim=True) gives a wrong shape ([] in place of [1])
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.linalg.norm(x, 0, keepdim=True)


x = torch.tensor([1.0, 2.0])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x)
expected = Model().eval()(x)
print("eager:", expected)
print("ONNX:", outputs[0])
torch.testing.assert_close(outputs[0], expected, equal_nan=True)
