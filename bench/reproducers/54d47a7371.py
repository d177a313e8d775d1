# [eager, forward-mode] scatter_reduce: z.scatter_reduce(0, x, y, 'prod') gives a wrong derivative
import torch


def f(x, y, z):
    return z.scatter_reduce(0, x, y, "prod")


x = torch.tensor([[8]])
y = torch.tensor([[1.0]], dtype=torch.float64).requires_grad_()
z = (
    torch.tensor([2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0], dtype=torch.float64)
    .reshape(9, 1)
    .requires_grad_()
)
torch.autograd.gradcheck(f, (x, y, z), check_forward_ad=True, check_backward_ad=False)
