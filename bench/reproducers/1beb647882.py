# [eager, transform] CosineSimilarity under jvp: CosineSimilarity(dim=0, eps=1.0)(x, y) gives wrong
# values
import torch


def body(x, y):
    return torch.nn.CosineSimilarity(dim=0, eps=1.0)(x, y)


def f(x, y):
    return torch.func.jvp(body, (x, y), (torch.tensor([0.25, 1.0]), torch.tensor([0.25, 1.0])))


x = torch.tensor([0.5, -0.3])
y = torch.tensor([0.8, -1.2])
with torch.no_grad():
    expected = torch.autograd.functional.jvp(
        body, (x, y), (torch.tensor([0.25, 1.0]), torch.tensor([0.25, 1.0]))
    )[1]
    actual = f(x, y)[1]
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
