# [eager, out-transposed] tril: wrong values
import torch


def transposed(x):
    return x.new_full(x.shape[::-1], 3).permute([*range(x.ndim)][::-1])


def f(x):
    return x.tril()


x = torch.tensor([1.0, 2.0]).reshape(2, 1, 1, 1)
expected = f(x)
actual = transposed(expected)
torch.tril(x, out=actual)
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True, check_dtype=False)
