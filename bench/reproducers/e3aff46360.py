# [inductor] index_add + copy_: wrong values
import torch


def f(x0, x1, x2, x3):
    a = torch.index_add(x1, 0, x0, x2)
    x1.copy_(x3)
    return a


x0 = torch.tensor([0], dtype=torch.int32)
x1 = torch.tensor([[-2.3]])
x2 = torch.tensor([[0.55]])
x3 = torch.tensor([[-1.6]])
expected = f(x0.clone(), x1.clone(), x2.clone(), x3.clone())
actual = torch.compile(f)(x0.clone(), x1.clone(), x2.clone(), x3.clone())
float64 = f(x0, x1.double(), x2.double(), x3.double())
print(f"{expected=}\n{actual=}\n{float64=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
