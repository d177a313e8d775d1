# [onnx-exporter] fill_diagonal_: RuntimeError: as_strided_scatter: sizes [2], strides [4], storage
# offset 4 and itemsize 4 requiring a ...
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.fill_diagonal_(0, wrap=True)


x = torch.tensor([0.82, -0.74, -0.59, -0.4, 0.25]).reshape(5, 1).repeat_interleave(2, -1)[..., ::2]
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x)
