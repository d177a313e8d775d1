# [inductor] matmul + add + softmax: RuntimeError: aten::scaled_dot_product_attention() Expected a
# value of type 'Optional[float]' for ...
import torch


def f(x1, x2, x3, x4):
    const = torch.tensor([1.0, 2.0]).reshape(1, 1, 2)
    a = x4.transpose(-2, -1)
    b = torch.matmul(x2, a)
    c = b.div(const)
    d = torch.add(c, x1)
    e = d.softmax(dim=-1)
    return e.matmul(x3)


torch.manual_seed(0)
x1 = torch.tensor([3.0]).reshape(1, 1, 1, 1)
x2 = torch.randn(3, 2, 2, 2)
x3 = torch.randn(3, 2, 2, 2)
x4 = torch.tensor([4.0, 5.0]).reshape(1, 1, 2)
f(x1, x2, x3, x4)  # This works.
torch.compile(f)(x1, x2, x3, x4)
