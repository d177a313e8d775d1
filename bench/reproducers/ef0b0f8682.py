# [aot_eager] mul + div_ + addcdiv_: RuntimeError: The size of tensor a (2) must match the size of
# tensor b (3) at non-singleton dimension 1
import torch


def f(x0, x1, x2, x3, x4):
    a = torch.mul(x4, 2)
    b = x0.div_(-1)
    c = x2.addcdiv_(x1, x3)
    return a, b, c


torch.manual_seed(0)
x0 = torch.tensor([[1.0], [2.0], [3.0]])
x1 = torch.tensor([4.0]).reshape(1, 1, 1).requires_grad_()
x2 = torch.randn(3, 5, 2)
x3 = torch.tensor([5.0, 6.0, 7.0]).reshape(3, 1, 1).requires_grad_()
x4 = torch.randn(4, 2, 6).requires_grad_()
sum(
    each.sum().real for each in f(x0, x1, x2, x3, x4) if each.requires_grad
).backward()  # This works.
torch.manual_seed(0)
x0 = torch.tensor([[1.0], [2.0], [3.0]])
x1 = torch.tensor([4.0]).reshape(1, 1, 1).requires_grad_()
x2 = torch.randn(3, 5, 2)
x3 = torch.tensor([5.0, 6.0, 7.0]).reshape(3, 1, 1).requires_grad_()
x4 = torch.randn(4, 2, 6).requires_grad_()
sum(
    each.sum().real
    for each in torch.compile(f, backend="aot_eager")(x0, x1, x2, x3, x4)
    if each.requires_grad
).backward()
