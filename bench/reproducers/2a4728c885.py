# [eager, decomposition] multilabel_margin_loss: multilabel_margin_loss(x, y, reduction='none')
# gives a wrong shape
import torch
import torch.nn.functional as F


class Decompositions(torch.utils._python_dispatch.TorchDispatchMode):
    """Calls each operator's decomposition in its place."""

    def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
        return torch._decomp.decomposition_table.get(operator, operator)(*args, **kwargs or {})


def f(x, y):
    return F.multilabel_margin_loss(x, y, reduction="none")


x = torch.tensor([1.0, 2.0, 3.0])
y = torch.tensor([0, 0, 0])
expected = f(x, y)
with Decompositions():
    actual = f(x, y)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
