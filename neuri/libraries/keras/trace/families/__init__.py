"""Templates for the families of layers. They state shapes; the library is asked for the rest."""

from collections.abc import Callable, Iterator
from functools import partial

from neuri.libraries.keras.trace.families import (  # noqa: F401 (they register themselves)
    elementwise,
    joins,
    sequences,
    windows,
)
from neuri.libraries.keras.trace.families.sketch import SKETCHES
from neuri.rules.spec import RuleSpec


def _templates(api: str) -> Iterator[RuleSpec]:
    return (sketch.rule(api) for sketch in SKETCHES[api]())


def families() -> dict[str, Callable[[], Iterator[RuleSpec]]]:
    return {api: partial(_templates, api) for api in SKETCHES}
