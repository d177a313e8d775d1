# [export, dynamic] take_along_dim: RuntimeError: Cannot call numel() on tensor with symbolic
# sizes/strides
import torch


class Model(torch.nn.Module):
    def forward(self, x, y, z):
        return torch.take_along_dim(z, x, 1, out=y)


x = torch.tensor([[-2, -4], [1, 1], [-5, 8]])
y = torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
z = torch.tensor([[7.0, 8.0, 9.0, 10.0], [11.0, 12.0, 13.0, 14.0], [15.0, 16.0, 17.0, 18.0]])
with torch.no_grad():
    Model()(x.clone(), y.clone(), z.clone())  # This works.
    shapes = [[torch.export.Dim.AUTO] * x.ndim for x in (x.clone(), y.clone(), z.clone())]
    program = torch.export.export(Model(), (x.clone(), y.clone(), z.clone()), dynamic_shapes=shapes)
    model = program.module()
    model(x.clone(), y.clone(), z.clone())
