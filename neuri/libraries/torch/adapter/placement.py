"""Puts models and inputs on a device. Reproducers carry these, so they may use only torch."""

from collections.abc import Callable
from typing import Any

import torch


def full_precision() -> None:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False


def tensor_on(device: str, tensor: torch.Tensor) -> torch.Tensor:
    """Keeps the strides and the offset, which `to` does not promise.

    A storage remembers its copies, so tensors that shared one still do, even an input and a weight.
    """
    moved = tensor.detach()
    if tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg() or not tensor.numel():
        moved = moved.to(device)
    else:
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        copies, key = vars(tensor.untyped_storage()), f"{tensor.dtype} on {device}"
        if key not in copies:
            copies[key] = moved.as_strided([size], [1], 0).to(device, copy=True)
        moved = copies[key].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    return moved.detach().requires_grad_(tensor.requires_grad)


def making_on(device: str, make: Callable[[], Any]) -> Callable[[], Any]:
    """Values are drawn on the CPU and then moved, since each device has its own generator."""

    def move(tensor: torch.Tensor) -> torch.Tensor:
        """A tensor remembers its copy too, so what was one tensor stays one."""
        if tensor.device.type == device:
            return tensor
        if f"on_{device}" not in vars(tensor):
            vars(tensor)[f"on_{device}"] = tensor_on(device, tensor)
        moved: torch.Tensor = vars(tensor)[f"on_{device}"]
        return moved

    def made() -> object:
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
