# [eager, forward-mode] atan2: wrong derivative; needs uint8
import torch


def f(x, y):
    return y.atan2(x)


x = torch.tensor([1.0, 2.0, 3.0], dtype=torch.float64).requires_grad_()
y = torch.tensor([5, 3, 6], dtype=torch.uint8)
torch.autograd.gradcheck(f, (x, y), check_forward_ad=True, check_backward_ad=False)
