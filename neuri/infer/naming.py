"""Readable names for the open parts of a form."""

import keyword as python_keywords
from collections import Counter
from dataclasses import dataclass
from itertools import count

from neuri._core import DTYPES
from neuri.graph.program import Ref
from neuri.infer.forms import Form, Slot, call_text, leaves

_RESERVED = {*DTYPES, *python_keywords.kwlist, "inf", "nan", "slice", "complex"}
_RESERVED |= {"min", "max", "pick", "needs", "prefers", "grad", "to"}
_LETTERS = {"tensor": "xyzuvw", "int": "nmkjil", "real": "pqrs", "dtype": "de"}


@dataclass(frozen=True)
class Names:
    call: str
    tensors: list[str]
    symbols: list[str]  # One for each place of a point.
    reals: list[str]
    dtypes: list[str]


def name_parts(form: Form) -> Names:
    """An argument is named after its keyword if it has one, and an extent after its tensor."""
    parts = [(value, key) for value, key in leaves(form.node) if isinstance(value, Ref | Slot)]
    uses = Counter(key for _, key in parts)
    taken = set(_RESERVED)
    names: dict[Ref | Slot, str] = {}
    by_kind: dict[str, list[str]] = {kind: [] for kind in _LETTERS}

    def fresh(*wishes: str) -> str:
        numbered = (f"{wishes[-1]}_{number}" for number in count())
        name = next((wish for wish in wishes if wish not in taken), None)
        name = name or next(each for each in numbered if each not in taken)
        taken.add(name)
        return name

    for value, key in parts:
        kind = getattr(value, "kind", "tensor")
        if not key.isidentifier():
            names[value] = fresh(*_LETTERS[kind])
        else:
            if uses[key] > 1:
                taken.add(key)
            names[value] = fresh(key)
        by_kind[kind].append(names[value])
    extents = [
        fresh(f"{tensor}{'_' * tensor[-1].isdigit()}{axis}")
        for tensor, rank in zip(by_kind["tensor"], form.ranks, strict=True)
        for axis in range(rank)
    ]
    call = call_text(form.node, names.__getitem__)
    symbols = extents + by_kind["int"]
    return Names(call, by_kind["tensor"], symbols, by_kind["real"], by_kind["dtype"])
