# [export] conv_transpose2d under cond: RuntimeError: It seems one of cond's output stride is not a
# simple accumulative multiplication of ...
import torch
import torch.nn.functional as F


def body(x, y, z):
    return F.conv_transpose2d(z, y, x, stride=3, padding=1).clone()


def f(x, y, z):
    zeros = lambda x, y, z: torch.zeros_like(body(x, y, z))
    return torch.cond((x != 0).sum() >= 0, body, zeros, (x, y, z))


class Model(torch.nn.Module):
    def forward(self, x, y, z):
        return f(x, y, z)


x = torch.tensor([0.82])
y = torch.tensor([-2.3, -0.37, -1.1, 1.0]).reshape(1, 1, 4, 1)
z = torch.tensor([0.89, -1.6]).reshape(1, 1, 2)
with torch.no_grad():
    body(x, y, z)  # This works.
    program = torch.export.export(Model(), (x, y, z))
    model = program.module()
    model(x, y, z)
