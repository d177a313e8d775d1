# [decompositions] channel_shuffle: wrong aliasing
import torch


def f(x):
    return torch.channel_shuffle(x, 1)


x = torch.tensor([-2.3]).reshape(1, 1, 1)
expected = f(x)
x.fill_(7)  # This changes the result only if the two overlap.
x = torch.tensor([-2.3]).reshape(1, 1, 1)
actual = torch.compile(f, backend="aot_eager_decomp_partition")(x)
x.fill_(7)  # This changes the result only if the two overlap.
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
