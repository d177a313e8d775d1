"""Puts models and inputs on a device. Reproducers carry these, so they may use only torch."""

from collections.abc import Callable
from typing import Any

import torch


def full_precision() -> None:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False


def tensor_on(device: str, tensor: torch.Tensor, storages: dict[Any, Any]) -> torch.Tensor:
    """Keeps the strides and the offset, which `to` does not promise.

    `storages` has those moved so far, so that tensors which shared one still do.
    """
    moved = tensor.detach()
    if tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg() or not tensor.numel():
        moved = moved.to(device)
    else:
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        key = tensor.untyped_storage().data_ptr(), tensor.dtype
        if key not in storages:
            storages[key] = moved.as_strided([size], [1], 0).to(device)
        moved = storages[key].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    return moved.detach().requires_grad_(tensor.requires_grad)


def making_on(device: str, make: Callable[[], Any]) -> Callable[[], Any]:
    """Values are drawn on the CPU and then moved, since each device has its own generator."""

    def made() -> object:
        copies: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        storages: dict[Any, Any] = {}

        def move(tensor: torch.Tensor) -> torch.Tensor:
            if id(tensor) not in copies:  # What was one tensor stays one.
                copies[id(tensor)] = tensor, tensor_on(device, tensor, storages)
            return copies[id(tensor)][1]

        with torch.device("cpu"):
            value = make()
        if not isinstance(value, torch.nn.Module):
            return torch.utils._pytree.tree_map_only(torch.Tensor, move, value)
        for module in value.modules():
            for name, each in vars(module).items():
                if isinstance(each, torch.Tensor):
                    vars(module)[name] = move(each)
        return value._apply(move)

    return made
