# [decompositions] conj_physical under cond: TypeError: conj_physical() got an unexpected keyword
# argument 'out'
import torch


def body(x, y):
    x = x.clone()
    y = y.clone()
    return torch.conj_physical(x, out=y).clone()


def f(x, y):
    zeros = lambda x, y: torch.zeros_like(body(x, y))
    return torch.cond((x != 0).sum() >= 0, body, zeros, (x, y))


x = torch.tensor(1.1)
y = torch.tensor(0.066)
body(x, y)  # This works.
x = torch.tensor(1.1)
y = torch.tensor(0.066)
torch.compile(f, backend="aot_eager_decomp_partition", fullgraph=True)(x, y)
