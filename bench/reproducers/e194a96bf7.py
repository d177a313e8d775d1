# [eager, transform] renorm under forward_ad: renorm(x, 1, dim=0, maxnorm=0) gives a wrong dtype;
# needs float16
import torch


def body(x):
    return torch.renorm(x, 1, dim=0, maxnorm=0)


def f(x):
    ad = torch.autograd.forward_ad
    with ad.dual_level():
        return ad.unpack_dual(
            body(
                ad.make_dual(
                    x, torch.tensor([[0.25, 1.0, 1.75], [0.75, 1.5, 0.5]], dtype=torch.float16)
                )
            )
        )


x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], dtype=torch.float16)
with torch.no_grad():
    expected = torch.autograd.functional.jvp(
        body, (x,), (torch.tensor([[0.25, 1.0, 1.75], [0.75, 1.5, 0.5]], dtype=torch.float16),)
    )[1]
    actual = f(x)[1]
assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
