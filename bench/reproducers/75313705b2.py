# [onnx-exporter] cosine_similarity: cosine_similarity(y, x, dim=0) gives a wrong dtype (float32 in
# place of float16)
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def forward(self, x, y):
        return torch.cosine_similarity(y, x, dim=0)


x = torch.tensor([1.0, 2.0, 3.0], dtype=torch.float16)
y = torch.tensor([4.0, 5.0, 6.0], dtype=torch.float16)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x, y), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x, y)
expected = Model().eval()(x, y)
print("eager:", expected)
print("ONNX:", outputs[0])
torch.testing.assert_close(outputs[0], expected, equal_nan=True)
