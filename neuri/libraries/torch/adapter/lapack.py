"""Keeps NaN and infinities from the operators that PyTorch hands to LAPACK and its like.

PyTorch's notes on numerical accuracy allow such a call anything, even a segmentation fault. It may
also corrupt the worker's heap, so the call is refused, and not excused afterwards.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack

from neuri.libraries.torch.adapter import arrays, calls, helpers

# Not `norm`, `matrix_exp` and the like, which are PyTorch's own code and must cope.
_OPERATORS = """
    cholesky cholesky_inverse cholesky_solve det eig eigh eigvals eigvalsh geqrf householder_product
    inv inverse ldl_factor ldl_solve logdet lstsq lu lu_factor lu_solve matrix_rank orgqr ormqr pinv
    pinverse qr slogdet solve solve_triangular svd svdvals tensorinv tensorsolve triangular_solve
"""
_NAMES = frozenset(_OPERATORS.split())
_DTYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128)


def resolve(api: str) -> Callable[..., Any]:
    """As `calls.resolve`, but these operators raise for an operand that is not finite."""
    function = calls.resolve(api)
    names = (
        part.lstrip("_").removeprefix("linalg_").removesuffix("_ex") for part in api.split(".")
    )
    if _NAMES.isdisjoint(names):
        return function

    def guarded(*args: Any, **kwargs: Any) -> Any:
        operands = [*args, *(each for name, each in kwargs.items() if name != "out")]
        if not all(map(_is_finite, helpers.tensors(operands))):
            raise NotImplementedError("torch.linalg promises nothing for NaN or an infinity")
        return function(*args, **kwargs)

    return guarded


def _is_finite(tensor: Tensor) -> bool:
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):  # `vmap` forbids `bool`.
        tensor = torch._C._functorch.get_unwrapped(tensor)
    if tensor.dtype not in _DTYPES or not arrays.is_plain(tensor):
        return True
    with temporarily_clear_interpreter_stack():
        return bool(tensor.detach().isfinite().all())
