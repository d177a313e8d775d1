# [onnx-optimizer, dynamic] chunk: AttributeError: 'NoneType' object has no attribute 'ndim'
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.chunk(2)[0]


x = torch.tensor([1.0, 2.0])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(
        model, (x,), dynamo=True, dynamic_shapes=[[torch.export.Dim.AUTO] * x.ndim for x in (x,)]
    )
print(program.model.graph)
outputs = program(x)
