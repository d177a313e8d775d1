# [aot_eager] add_ + mul with inputs that later share storage: x.add_(1.0); y * 2 gives wrong values
# (stale, from an earlier call)
import torch


def f(x, y):
    x.add_(1.0)
    return torch.mul(y, 2)


x = torch.tensor(0.27837986)
y = torch.tensor([[0.27837986]])
f(x, y)
base1_float32 = torch.tensor([0.27837986])
x = base1_float32[0]
y = base1_float32.view(1, 1)
expected = f(x, y)

compiled = torch.compile(f, backend="aot_eager")
x = torch.tensor(0.27837986)
y = torch.tensor([[0.27837986]])
compiled(x, y)
base1_float32 = torch.tensor([0.27837986])
x = base1_float32[0]
y = base1_float32.view(1, 1)
actual = compiled(x, y)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
