"""Writes what one call shows into an observation."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from neuri.libraries.common.executor import Setup
from neuri.libraries.common.leaves import is_numeric, type_names
from neuri.libraries.torch.adapter.arrays import dtype_name, to_array
from neuri.libraries.torch.adapter.outline import outline
from neuri.stages.observation import OUTLINE_PARTS, Array, Observation, Place, Role, Value

_LARGE = 1000  # Elements.


@dataclass(frozen=True)
class Notes:
    observation: Observation
    setup: Setup
    call: int

    def values(self, role: Role, values: Iterable[Any], first: int = 0) -> dict[Place, Tensor]:
        """Returns the tensors among them."""
        tensors = {}
        for number, each in enumerate(values, first):
            place = Place(self.call, role, number)
            if isinstance(each, Tensor) and not _is_opaque(each):
                tensors[place], value = each, Value(dtype_name(each), self._array(each, place))
            elif is_numeric(each):
                value = Value(str(np.asarray(each).dtype), np.array(each))
            else:
                self.observation.skipped |= type_names([each])
                continue
            self.observation.values[place] = self.setup.annotate(value, each)
        return tensors

    def python(self, number: int, name: str, value: Any, with_numbers: bool = True) -> None:
        """A Python value's outline, and the tensors and floats in it."""
        text, numbers = outline(value)
        place = Place(self.call, Role.PYTHON, number * OUTLINE_PARTS)
        self.observation.values[place] = Value.of_text(f"{name} is {text}")
        if with_numbers:
            self.values(Role.PYTHON, numbers[: OUTLINE_PARTS - 1], place.number + 1)
        self.observation.blank = False

    def random_state(self) -> None:
        state = torch.default_generator.get_state().numpy().data
        self.observation.random_states.append(zlib.crc32(state))

    def _array(self, tensor: Tensor, place: Place) -> Array:
        """Calls share the array of what stays the same, or each would keep all weights again."""
        data = to_array(self.setup.shown(tensor))
        before = self.observation.values.get(place._replace(call=self.call - 1))
        is_same = before and data.size > _LARGE and have_same_bits(data, before.data)
        return before.data if before and is_same else data


def have_same_bits(first: Array, second: Array) -> bool:
    alike = (first.shape, first.dtype) == (second.shape, second.dtype)
    return alike and first.tobytes() == second.tobytes()


def _is_opaque(tensor: Tensor) -> bool:
    wrapped = torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return bool(wrapped or is_lazy(tensor) or tensor.is_meta)
