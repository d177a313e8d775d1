"""Which templates each API has."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import TypeAlias

from neuri.rules.spec import RuleSpec

Family: TypeAlias = Callable[[str], Iterator[RuleSpec]]

FAMILIES: dict[str, Callable[[], Iterator[RuleSpec]]] = {}
_members: dict[str, list[Family]] = {}


def _templates(api: str) -> Iterator[RuleSpec]:
    return chain.from_iterable(make(api) for make in _members[api])


def family(apis: str) -> Callable[[Family], Family]:
    """Applies the templates to each API, named without `torch.`; `F.` is `nn.functional.`."""

    def register(make: Family) -> Family:
        for name in apis.split():
            api = f"torch.{name}".replace("torch.F.", "torch.nn.functional.")
            _members.setdefault(api, []).append(make)
            FAMILIES[api] = partial(_templates, api)
        return make

    return register


def last_word(api: str) -> str:
    return api.rpartition(".")[2]
