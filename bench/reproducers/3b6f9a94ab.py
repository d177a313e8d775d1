# [eager, transform] instance_norm under forward_ad: wrong dtype; needs float16
import torch
import torch.nn.functional as F


def body(x0, x1, x2, x3):
    return F.instance_norm(x0, running_mean=x1, running_var=x2, weight=x3, use_input_stats=False)


def f(x0, x1, x2, x3):
    ad = torch.autograd.forward_ad
    with ad.dual_level():
        return ad.unpack_dual(
            body(ad.make_dual(x0, torch.tensor([[0.25]], dtype=torch.float16)), x1, x2, x3)
        )


x0 = torch.tensor([[1.0]], dtype=torch.float16)
x1 = torch.tensor([2.0])
x2 = torch.tensor([3.0])
x3 = torch.tensor([4.0])
with torch.no_grad():
    expected = torch.autograd.functional.jvp(
        lambda x0: body(x0, x1, x2, x3), (x0,), (torch.tensor([[0.25]], dtype=torch.float16),)
    )[1]
    actual = f(x0, x1, x2, x3)[1]
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
