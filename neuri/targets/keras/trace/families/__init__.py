"""Templates for the families of layers. They state shapes; the library is asked for the rest."""

from collections.abc import Callable, Iterator
from functools import partial

from neuri.rules.entry import Entry
from neuri.targets.keras.trace.families import (  # noqa: F401 (they register themselves)
    elementwise,
    joins,
    sequences,
    windows,
)
from neuri.targets.keras.trace.families.sketch import SKETCHES


def _templates(api: str) -> Iterator[Entry]:
    return (sketch.entry(api) for sketch in SKETCHES[api]())


def families() -> dict[str, Callable[[], Iterator[Entry]]]:
    return {api: partial(_templates, api) for api in SKETCHES}
