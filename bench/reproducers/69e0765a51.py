# [onnxruntime-optimized] RNN: crash (SIGSEGV); needs float16 and batch_first=True
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.rnn_0 = torch.nn.RNN(
            input_size=3,
            hidden_size=1,
            batch_first=True,
            bias=False,
            bidirectional=True,
            nonlinearity="relu",
        ).to(torch.float16)

    def forward(self, x):
        a, _ = self.rnn_0(x)
        return a


x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], dtype=torch.float16)
model = Model().eval()
with torch.no_grad():
    program = torch.onnx.export(model, (x,), dynamo=True)
print(program.model.graph)
outputs = program(x)
