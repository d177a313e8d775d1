"""A model's calls and how they are wired, whether a file or live objects described them."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from neuri.errors import UserError

INPUT = "InputLayer"
PASS = "Identity"  # A call that returns its arguments. It stands for a nested model's ends.


class Spec(NamedTuple):
    dtype: str
    shape: tuple[int | None, ...]


@dataclass(frozen=True)
class Wire:
    """An output of a call, with its type if the model states that."""

    call: Hashable
    index: int = 0
    spec: Spec | None = None


class LayerCall(NamedTuple):
    name: str
    kind: str  # The name of its class.
    config: Mapping[str, Any] = {}
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = {}
    custom: bool = False  # The class is not Keras's own, whatever it is called.


def wires_in(value: Any) -> Iterator[Wire]:
    if isinstance(value, Wire):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from wires_in(part)


def explicit(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """A call's keywords, without those that Keras fills in: `training` and the masks."""
    return {
        key: value
        for key, value in kwargs.items()
        if value is not None and value is not False and key != "training"
        if key == "attention_mask" or key == "use_causal_mask" or not key.endswith("mask")
    }


@dataclass
class Blueprint:
    calls: dict[Hashable, LayerCall] = field(default_factory=dict)
    outputs: list[Wire] = field(default_factory=list)
    skipped: set[str] = field(default_factory=set)  # The types of results that are not outputs.

    def in_order(self) -> list[Hashable]:
        """The calls that the outputs need, each after those that it reads."""
        needs: dict[Hashable, list[Hashable]] = {}
        waiting = [wire.call for wire in self.outputs]
        while waiting:
            key = waiting.pop()
            if key not in self.calls:
                raise UserError("the model reads a tensor that none of its layers makes")
            if key not in needs:
                call = self.calls[key]
                needs[key] = [wire.call for wire in wires_in((call.args, call.kwargs))]
                waiting += needs[key]
        try:
            return list(TopologicalSorter(dict(reversed(needs.items()))).static_order())
        except CycleError:
            raise UserError("the model's layers form a cycle") from None
