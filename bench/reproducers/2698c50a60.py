# [export, dynamic] angle: RuntimeError: aten/src/ATen/RegisterMeta_0.cpp:4947: SymIntArrayRef
# expected to contain only concrete integers
import torch


class Model(torch.nn.Module):
    def forward(self, x, y):
        return torch.angle(x, out=y)


x = torch.tensor([1.0, 2.0])
y = torch.tensor([3.0, 4.0])
with torch.no_grad():
    Model()(x.clone(), y.clone())  # This works.
    shapes = [[torch.export.Dim.AUTO] * x.ndim for x in (x.clone(), y.clone())]
    program = torch.export.export(Model(), (x.clone(), y.clone()), dynamic_shapes=shapes)
    model = program.module()
    model(x.clone(), y.clone())
