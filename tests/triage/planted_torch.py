"""A `torch.compile` backend without switches, and faults for Inductor's decompositions.

In both, five operators share a helper with one fault, and `cumsum` has two of its own.
"""

import torch

SHARING = ("sinh", "cosh", "atan", "erf", "expm1")


def _in_blocks(x):
    """Gets the values after the last whole block of four wrong."""
    flat = x.flatten()
    whole = flat.numel() // 4 * 4
    return torch.cat([flat[:whole], flat[whole:].sin()]).view(x.shape)


def _sinh(x):
    return _in_blocks(x).sinh()


def _cosh(x):
    return _in_blocks(x).cosh()


def _atan(x):
    return _in_blocks(x).atan()


def _erf(x):
    return _in_blocks(x).erf()


def _expm1(x):
    return _in_blocks(x).expm1()


def _cumsum(x, dim):
    if dim < 0:
        x = x.flip(dim)
    if x.dtype == torch.float64:
        x = x.abs().sqrt()
    return x.cumsum(dim)


_KERNELS = {getattr(torch, name): globals()[f"_{name}"] for name in (*SHARING, "cumsum")}


class _Interpreter(torch.fx.Interpreter):
    def call_function(self, target, args, kwargs):
        return _KERNELS.get(target, target)(*args, **kwargs)


def backend(module, _):
    return _Interpreter(module).run


def _sinh_decomposed(x):
    x = _in_blocks(x)
    return (x.exp() - (-x).exp()) / 2


def _cosh_decomposed(x):
    x = _in_blocks(x)
    return (x.exp() + (-x).exp()) / 2


def _atan_decomposed(x):
    return torch.atan2(_in_blocks(x), torch.ones_like(x))


def _erf_decomposed(x):
    return 1 - _in_blocks(x).erfc()


def _expm1_decomposed(x):
    return _in_blocks(x).exp() - 1


def _cumsum_decomposed(x, dim):
    if dim < 0:
        x = x.flip(dim)
    if x.dtype == torch.float64:
        x = x.abs().sqrt()
    steps = [x.narrow(dim, 0, n + 1).sum(dim, keepdim=True) for n in range(x.shape[dim])]
    return torch.cat(steps, dim)


def plant_in_inductor():
    from torch._inductor.decomposition import decompositions

    for name in (*SHARING, "cumsum"):
        decompositions[getattr(torch.ops.aten, name).default] = globals()[f"_{name}_decomposed"]
