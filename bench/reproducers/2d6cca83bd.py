# [aot_eager] multilabel_margin_loss: wrong shape
import torch
import torch.nn.functional as F


def f(x, y):
    return F.multilabel_margin_loss(x, y, reduction="none")


x = torch.tensor(1.6)
y = torch.tensor(0)
expected = f(x, y)
actual = torch.compile(f, backend="aot_eager")(x, y)
assert actual.shape == expected.shape, (actual.shape, expected.shape)
