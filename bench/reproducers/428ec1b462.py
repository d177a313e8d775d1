# [onnx-exporter] all: x.all(dim=[]) gives a wrong shape ([] in place of [2])
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.all(dim=[])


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
