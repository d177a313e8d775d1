# [export] narrow: PendingUnbackedSymbolNotFound: Pending unbacked symbols {u0} not in returned
# outputs FakeTensor(..., size=(0,)) ((1,), ...
import torch


class Model(torch.nn.Module):
    def forward(self, x, y):
        return torch.narrow(x, 0, y, 0)


x = torch.tensor([1.0, 2.0])
y = torch.tensor(0)
with torch.no_grad():
    Model()(x, y)  # This works.
    program = torch.export.export(Model(), (x, y))
    model = program.module()
    model(x, y)
