"""Templates for the families of layers."""

from collections.abc import Iterator
from functools import partial

from neuri.libraries.keras.adapter.signatures import PREFIX
from neuri.libraries.keras.trace.families import (  # noqa: F401 (they register themselves)
    elementwise,
    joins,
    sequences,
    windows,
)
from neuri.libraries.keras.trace.families.sketch import SKETCHES
from neuri.rules.spec import RuleSpec


def _templates(name: str, api: str) -> Iterator[RuleSpec]:
    return (sketch.rule(api) for sketch in SKETCHES[name]())


_APIS = {name: f"keras.{name}" if name.startswith("ops.") else PREFIX + name for name in SKETCHES}
FAMILIES = {api: partial(_templates, name, api) for name, api in _APIS.items()}
