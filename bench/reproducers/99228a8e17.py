# [eager, transform] solve_ex under vmap: wrong shape
import torch


def body(x, y):
    _, a = torch.linalg.solve_ex(x, y)
    return a


def f(x, y):
    return torch.vmap(body, (-1, -1), randomness="different")(
        torch.stack([x, x], -1), torch.stack([y, y], -1)
    )


torch.manual_seed(0)
x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]])
y = torch.randn(2, 3, 4)
expected = torch.stack([body(x, y)] * 2)
actual = f(x, y)
assert actual.shape == expected.shape, (actual.shape, expected.shape)
