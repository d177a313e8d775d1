"""What a plan does between two calls. Scripts carry this text, with the helpers that it uses."""

from collections.abc import Sequence
from typing import Any

import torch

from neuri.libraries.torch.adapter.helpers import tensors


def overwrite(outputs: Any) -> None:
    with torch.inference_mode():  # Some outputs may be inference tensors.
        for output in tensors(outputs):
            if output.layout == torch.strided and not output.is_quantized:
                output.detach().fill_(3)


def fed_back(inputs: Sequence[Any], outputs: Any) -> list[Any]:
    """The inputs, with an output in the place of the first one of its dtype and shape."""

    def kind(x: Any) -> Any:
        is_dense = torch.is_tensor(x) and x.layout == torch.strided and not x.is_nested
        return (x.dtype, x.shape) if is_dense else None

    kinds, fed = [kind(x) for x in inputs], list(inputs)
    for output in tensors(outputs):
        if kind(output) and kind(output) in kinds:
            place = kinds.index(kind(output))
            fed[place] = output.detach().requires_grad_(inputs[place].requires_grad)
            kinds[place] = None
    return fed


def first_layer(model: torch.nn.Module) -> torch.nn.Module:
    """A model without layers is its own first one."""
    return next(each for each in model.modules() if not list(each.children()))


def negate_output(module: torch.nn.Module, inputs: Any, output: Any) -> Any:
    return negated(output)


def negate_input(module: torch.nn.Module, inputs: Any) -> Any:
    return negated(inputs)


def negated(value: Any) -> Any:
    if type(value) is tuple and value:
        return (negated(value[0]), *value[1:])
    return -value if torch.is_tensor(value) and value.is_floating_point() else value
