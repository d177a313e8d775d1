# [onnx-exporter] __getitem__ + type_as + sub_: a = x[None]; b = x.type_as(y); b.sub_(1); a gives
# wrong values (off by 1)
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y):
        a = x[None]
        b = x.type_as(y)
        b.sub_(1)
        return a


x = torch.tensor([1.0, 2.0])
y = torch.tensor([3.0, 4.0])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y)
expected = Model().eval()(x, y)
print("eager:", expected)
print("ONNX:", outputs[0])
torch.testing.assert_close(outputs[0], expected, equal_nan=True)
