# [inductor, freezing] scatter: IndexError: list assignment index out of range
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("w0", torch.tensor(0))

    def forward(self, x, y):
        return y.scatter(0, self.w0, x)


torch._inductor.config.freezing = True
x = torch.tensor(-1.6)
y = torch.tensor(-0.25)
with torch.no_grad():
    Model()(x, y)  # This works.
    torch.compile(Model())(x, y)
