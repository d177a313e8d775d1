# [inductor, freezing] linear: RuntimeError: reorder_linear_weight: weight's dtype should be float
import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("w1", torch.tensor([[-7]]))

    def forward(self, x, y):
        return F.linear(x, self.w1, y)


torch._inductor.config.freezing = True
x = torch.tensor([[-6], [1]])
y = torch.tensor([8])
with torch.no_grad():
    Model()(x, y)  # This works.
    torch.compile(Model())(x, y)
