# [export, decomposed] cholesky_inverse + tensor_split: PendingUnbackedSymbolNotFound: Pending
# unbacked symbols {u21, u20} not in returned ...
import torch


class Model(torch.nn.Module):
    def forward(self, x, y, z):
        torch.cholesky_inverse(z, out=y)
        _, _, _, a = y.tensor_split(x)[:4]
        return a


x = torch.tensor([-6, 1, 7])
y = torch.tensor([[1.6]])
z = torch.tensor([[1.1]])
with torch.no_grad():
    Model()(x.clone(), y.clone(), z.clone())  # This works.
    program = torch.export.export(Model(), (x.clone(), y.clone(), z.clone())).run_decompositions()
    model = program.module()
    model(x.clone(), y.clone(), z.clone())
