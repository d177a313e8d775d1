"""A model as a pure function of tensors, which other ways can differentiate or map."""

# A script has no names for the types of the inner functions.
# mypy: disable-error-code="no-untyped-def"

from typing import Any

import torch
from torch import Tensor

from neuri.libraries.torch.adapter.leaves import tensors_of as tensors
from neuri.libraries.torch.adapter.modes import Function


def as_function(model: torch.nn.Module, inputs: Any) -> tuple[Function, list[Tensor]]:
    """The model as a function of its inputs and weights that changes none, and those tensors."""
    weights = dict([*model.named_parameters(), *model.named_buffers()])
    leaves, structure = torch.utils._pytree.tree_flatten((tuple(inputs), weights))

    def function(*given):
        copies = (x.clone() for x in given)
        filled = [next(copies) if torch.is_tensor(x) else x for x in leaves]
        inputs, weights = torch.utils._pytree.tree_unflatten(filled, structure)
        torch.default_generator.manual_seed(0)
        outputs = torch.func.functional_call(model, weights, inputs) if weights else model(*inputs)
        return tuple(y if y.layout == torch.strided else y.to_dense() for y in tensors(outputs))

    return function, [x for x in leaves if torch.is_tensor(x)]
