# [inductor] permute under cond: wrong aliasing
import torch


def body(x):
    x = x.clone()
    return torch.permute(x, []).clone()


def f(x):
    zeros = lambda x: torch.zeros_like(body(x))
    return torch.cond((x != 0).sum() < 0, zeros, body, (x,))


x = torch.tensor(-1.6)
expected = body(x)
x.fill_(7)  # This changes the result only if the two overlap.
x = torch.tensor(-1.6)
actual = torch.compile(f, fullgraph=True)(x)
x.fill_(7)  # This changes the result only if the two overlap.
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
