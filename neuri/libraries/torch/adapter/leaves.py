"""The tensors and other leaves of a PyTorch model's arguments or results."""

from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from neuri.libraries.common.leaves import leaves


def leaves_of(value: Any) -> list[Any]:
    # A module's attributes are mostly bookkeeping, to which a compiler adds its own.
    return leaves(value, tree_leaves, (torch.Tensor, torch.nn.Module))


def tensors_of(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves_of(value) if isinstance(leaf, torch.Tensor)]
