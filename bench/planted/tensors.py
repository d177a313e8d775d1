"""Looking at tensors without running PyTorch's kernels, and data for witnesses."""

import math
from typing import Any

import numpy as np
import torch


def is_dense(value: Any) -> bool:
    return (
        type(value) in (torch.Tensor, torch.nn.Parameter)
        and value.layout == torch.strided
        and not (value.is_quantized or value.is_nested or value.is_meta)
    )


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def values(value: Any) -> np.ndarray:
    """Of a tensor or a number. `tolist` is outside the library whose native sites are covered."""
    return np.array(value.tolist()).reshape(value.shape) if is_dense(value) else np.array(value)


def is_last(dim: int, tensor: torch.Tensor) -> bool:
    return dim in (-1, tensor.ndim - 1) or tensor.ndim == 0


def data(*shape: int, seed: int = 0) -> torch.Tensor:
    """Distinct multiples of a quarter, of both signs, in a fixed random order."""
    count = math.prod(shape)
    order = torch.randperm(count, generator=torch.Generator().manual_seed(seed))
    return ((order - count // 2) / 2 + 0.25 + seed).reshape(shape)


def gradient(function: Any, x: torch.Tensor) -> torch.Tensor:
    result = function(x.requires_grad_())
    return torch.autograd.grad(result, x, data(*result.shape, seed=1))[0]
