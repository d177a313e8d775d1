# [inductor, split-cat] unbind + cat: a, b, c, d = unbind(x); cat([a, b, c, d]) gives an alias of an
# input in place of a copy
import torch


def f(x):
    a, b, c, d = torch.unbind(x)[:4]
    return torch.cat([a, b, c, d])


torch._inductor.config.pre_grad_fusion_options = {"unbind_stack_pass": {}}
x = torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]])
expected = f(x)
x.fill_(7)  # This changes the result only if the two overlap.
x = torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]])
actual = torch.compile(f)(x)
x.fill_(7)  # This changes the result only if the two overlap.
print(f"{expected=}\n{actual=}")
torch.testing.assert_close(actual, expected, equal_nan=True)
