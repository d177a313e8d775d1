# [onnx-optimizer] clip + clamp: clamp(x.clip(max=-2.0), 1.0) gives wrong values
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        a = x.clip(max=-2.0)
        return torch.clamp(a, 1.0)


x = torch.tensor([1.0, 2.0, 3.0])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True)
print(program.model.graph)
outputs = program(x)
expected = Model().eval()(x)
print("eager:", expected)
print("ONNX:", outputs[0])
torch.testing.assert_close(outputs[0], expected, equal_nan=True)
