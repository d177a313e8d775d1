# [onnx-exporter] amax: ValueError: Required parameter 'dim' is not provided. Signature:
# pkg.onnxscript.torch_lib::aten_amax(self: ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.amax()


torch.manual_seed(0)
x = torch.randn(2, 3, 4, 5)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x)
