# [eager, vmap-rest] index_fill: x.index_fill(0, z, y) gives wrong values
import torch


def is_inexact(tensor):
    return bool(tensor.is_floating_point() or tensor.is_complex())


def member(x, number):
    """Other values, in the same range, and as sorted, symmetric or triangular as they were."""
    if x.ndim and number:
        is_sorted = not x.is_complex() and bool((x.double().diff() >= 0).all())
        if x.ndim > 1 and x.shape[-1] == x.shape[-2] and is_inexact(x):
            x = x.flip(-1, -2).mT if number % 2 else x
        elif not is_sorted:
            x = x.roll(number, -1)
    return x * (1 - number / 16) if is_inexact(x) else x


def f(x, y, z):
    return x.index_fill(0, z, y)


x = torch.tensor(1.0)
y = torch.tensor(2.0)
z = torch.tensor(0)
y = torch.stack([member(y, n) for n in range(2)], 0)
z = torch.stack([member(z, n) for n in range(2)], 0)
expected = torch.stack([f(x, y.select(0, n), z.select(0, n)) for n in range(2)], 0)
actual = torch.vmap(f, (None, 0, 0), 0)(x, y, z)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
