# [inductor] matmul: y @ x gives a wrong dtype (int64 in place of int32); needs an extent of 1
import torch


def f(x, y):
    return y.matmul(x)


x = torch.tensor([-6, 1, 7, 0, 6, -1], dtype=torch.int32).reshape(1, 2, 3)
y = torch.tensor([[-6, -7]], dtype=torch.int32)
expected = f(x, y)
actual = torch.compile(f)(x, y)
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
