# [onnx-exporter] LSTM: Fail: Input initial_c must have shape {1,1,3}. Actual:{1,1,5}; needs
# proj_size=3
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.lstm_0 = torch.nn.LSTM(
            input_size=3,
            hidden_size=5,
            proj_size=3,
            batch_first=True,
            bias=False,
            bidirectional=False,
        )

    def forward(self, x):
        _, (_, a) = self.lstm_0(x)
        return a


x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=False)
print(program.model.graph)
outputs = program(x)
