# [eager, decomposition] select_scatter: x.select_scatter(y, 0, 0) gives a wrong dtype; needs uint8
import torch


class Decompositions(torch.utils._python_dispatch.TorchDispatchMode):
    """Calls each operator's decomposition in its place."""

    def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
        return torch._decomp.decomposition_table.get(operator, operator)(*args, **kwargs or {})


def f(x, y):
    return x.select_scatter(y, 0, 0)


x = torch.tensor([[8, 0, 2], [6, 7, 6], [7, 1, 1]], dtype=torch.uint8)
y = torch.tensor([1.0, 2.0, 3.0])
expected = f(x, y)
with Decompositions():
    actual = f(x, y)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
